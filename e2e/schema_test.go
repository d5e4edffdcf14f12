package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

func TestTheViewsInTheManualAttachACRMWithOtherNames(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	r.Exec(`drop schema crm, usersync cascade; create schema sales;
		create table sales.customers (
			customer_id uuid primary key default gen_random_uuid(), agency_id uuid not null, account_id uuid,
			given_name varchar(128) not null, patronymic varchar(128), surname varchar(128) not null,
			mobile varchar(16) not null check (mobile ~ '^\+\d+$'), mail text, modified timestamp not null default now(), removed timestamp);
		create unique index on sales.customers (agency_id, mobile) where removed is null;
		create table sales.customer_index (customer_id uuid primary key, agency_id uuid not null, name text not null, digits text not null, mail text)`)
	statements := regexp.MustCompile(`(?ms)^(alter table|create index|create view) [^;]*sales\.[^;]*;`).FindAllString(read(t, "../docs/schema.md"), -1)
	require.Len(t, statements, 6)
	for _, statement := range statements {
		r.Exec(statement)
	}
	r.Env["CRM_CLIENTS_TABLE"], r.Env["CRM_DOCUMENTS_TABLE"] = "sales.usersync_clients", "sales.usersync_documents"
	r.MustRun("migrate")
	r.MustRun("doctor")

	a, b, agency := rig.NewUser(""), rig.NewUser(""), rig.NewID()
	for _, u := range []rig.User{a, b} {
		r.Exec("insert into sales.customers (agency_id, account_id, given_name, surname, mobile) values ($1, $2, 'Имя', 'Фамилия', $3)", agency, u.ID, u.Phone)
	}
	swapped := []rig.User{a.WithPhone(b.Phone), b.WithPhone(a.Phone)}
	r.Publish(swapped...)
	r.Start()
	r.Settle(r.CRMGroup)
	for _, u := range swapped {
		require.Equal(t, 1, r.Count(`select count(*) from sales.customers join sales.customer_index using (customer_id)
			where account_id = $1 and surname = 'Щукина' and mobile = $2 and '+' || digits = $2 and identity_version = 2`, u.ID, u.Phone))
	}
	r.MustRun("verify")
}

func TestMigrateExtendsABusyTableWithoutBlockingIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	r.Exec("drop index crm.usersync_clients_by_investor; alter table crm.clients drop column identity_user_version")
	report, err := r.DB.Begin(t.Context())
	require.NoError(t, err)
	_, err = report.Exec(t.Context(), "select from crm.clients")
	require.NoError(t, err)

	migrate := r.Command(nil, "migrate")
	require.NoError(t, migrate.Start())
	r.Await("migrate waits for its lock", func() bool {
		return r.Count("select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'") == 1
	})
	// This returns only if migrate steps out of the queue, for the report's transaction is still open.
	r.Exec("set local lock_timeout = '30s'; insert into crm.clients (tenant_id, first_name, last_name, phone_number) values (gen_random_uuid(), 'a', 'b', 'c')")
	require.NoError(t, report.Commit(t.Context()))
	require.NoError(t, migrate.Wait())
	r.MustRun("doctor")
}
