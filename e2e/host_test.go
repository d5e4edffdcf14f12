package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

// efCore returns a bare rig with EF Core's tables, and one user who has a row and a card there.
func efCore(t *testing.T) (*rig.Rig, rig.User) {
	t.Helper()
	t.Parallel()
	r, u := rig.Bare(t), rig.NewUser(rig.NewID())
	r.CreateEFCoreTables()
	r.Exec(`insert into identity."Users" values ($1, $2, $3, $4, $5, $6, $7, 1, 1, 1, now())`, u.ID, u.Company, u.First, u.Middle, u.Last, u.Phone, u.Email)
	r.Exec(`insert into crm."Clients" values (gen_random_uuid(), gen_random_uuid(), $1, 'Имя', null, 'Фамилия', '+79000000000', null, 7, 'agent', now())`, u.ID)
	return r, u
}

const efEnums = "enums: {Status: {1: Active}, Type: {1: Agent}}\n"

func TestEFCoreNamesNeedOnlyTheTableNames(t *testing.T) {
	r, u := efCore(t)
	r.Exec(`alter table crm."ClientSearchDocuments" drop "SearchVector", drop "IndexedAt";
		alter table identity."Users" alter "Type" type text using 'Agent', alter "Status" type text using 'Active'`)
	r.MustRun("migrate")
	r.Send(u)
	r.Start()
	r.Settle()
	require.Equal(t, 1, r.Count(`select count(*) from crm."Clients", crm."ClientSearchDocuments"
		where "LastName" = 'Щукина' and "IdentityUserVersion" = 1 and "FullName" = 'Щукина Юлия Сергеевна'`))
	r.RequireDoc(u)
	r.MustRun("doctor")
	r.MustRun("verify", "--grace=0s")
	r.Exec(`alter table crm."Clients" alter "LastName" type varchar(256)`) // a view would block the host's migration
}

func TestHostColumnsMoveWithEachWriteAndDoctorNamesThoseThatWouldNot(t *testing.T) {
	r, u := efCore(t)
	r.Map(efEnums)
	r.MustRun("migrate")
	require.Contains(t, r.MustFail("doctor"), "column SearchVector of crm.ClientSearchDocuments is required, and nothing fills it")
	require.Contains(t, r.MustFail("preview"), "documents.also.IndexedAt")

	r.Map(efEnums + `clients: {also: {RowVersion: '{RowVersion} + 1', UpdatedBy: "'usersync'"}}
documents: {also: {SearchVector: "to_tsvector('simple', {full_name})", IndexedAt: now()}}`)
	r.MustRun("doctor")
	r.Start(rig.CRMOnly)
	for i, u := range []rig.User{u, u.Renamed("Карпова")} {
		r.Send(u)
		r.Settle(r.CRMGroup)
		require.Equal(t, 8+i, r.Count(`select "RowVersion" from crm."Clients", crm."ClientSearchDocuments"
			where "UpdatedBy" = 'usersync' and "SearchVector" = to_tsvector('simple', $1 || ' Юлия Сергеевна')`, u.Last))
	}
}

func TestIntegerEnumsInTheUsersTableAreMappedOrStopARebuildBeforeItsSwitch(t *testing.T) {
	r, u := efCore(t)
	r.Env["ONLY"] = "search"
	r.MustRun("migrate")
	r.Plant(u)
	for _, command := range []string{"doctor", "rebuild", "verify"} {
		require.Contains(t, r.MustFail(command), "enums.Status", command)
	}
	require.Equal(t, r.Alias+"-v1", r.Docs(u.ID)[0].Index)

	r.Map(efEnums)
	r.MustRun("rebuild")
	r.RequireDoc(u)
	require.True(t, r.Docs(u.ID)[0].Source.IsActive)
}

func TestAPolicyThatHidesCardsStopsTheWriteUntilTheRoleSeesThemAll(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	role, _ := r.UseOwnRole()
	r.Exec("grant usage on schema usersync to " + role + "; grant all on all tables in schema usersync to " + role)
	u := rig.NewUser("")
	card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	r.Publish(u)
	replica := r.Start()
	r.Settle(r.CRMGroup)

	r.Exec(`alter table crm.clients enable row level security;
		create policy tenant_isolation on crm.clients using (tenant_id::text = current_setting('app.tenant', true))`)
	r.Publish(u.Renamed("Карпова"))
	replica.AwaitHealth("tenant_isolation")
	_, health := replica.Get("/healthz")
	for _, output := range []string{health, r.MustFail("doctor"), r.MustFail("verify"), r.MustFail("preview")} {
		require.Regexp(t, "(?s)see policy tenant_isolation.*BYPASSRLS", output)
	}
	require.EqualValues(t, 1, r.Lag(r.CRMGroup))
	require.Equal(t, 1, r.Count("select count(*) from usersync.inbox"))

	r.Exec("create policy sync on crm.clients to " + role + " using (true)")
	r.Settle(r.CRMGroup)
	r.RequireCard(card, u.Renamed("Карпова"))
	r.MustRun("doctor")
}

func TestUsersThatAPolicyHidesAreNotTakenForErased(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.SearchOnly)
	u := rig.NewUser(rig.NewID())
	r.Save(u)
	r.MustRun("rebuild")
	r.Exec(`create schema crm; alter table identity.users enable row level security;
		create policy own_company on identity.users using (company_id::text = current_setting('app.company', true))`)
	r.UseOwnRole()
	for _, command := range [][]string{{"doctor"}, {"verify", "--repair"}, {"rebuild"}} {
		require.Contains(t, r.MustFail(command...), "see policy own_company", command)
	}
	r.RequireDoc(u)
}

func TestAPartitionedTableIsMigratedAndWritten(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	r.Exec(`alter table crm.clients rename to old; alter table crm.old drop identity_user_version;
		create table crm.clients (like crm.old including defaults, primary key (tenant_id, id)) partition by hash (tenant_id);
		drop table crm.old;
		create unique index on crm.clients (tenant_id, phone_number) where deleted_at is null;
		create table crm.clients_0 partition of crm.clients for values with (modulus 2, remainder 0);
		create table crm.clients_1 partition of crm.clients for values with (modulus 2, remainder 1) partition by hash (tenant_id);
		create table crm.clients_1_0 partition of crm.clients_1 for values with (modulus 1, remainder 0)`)
	r.MustRun("migrate")
	r.MustRun("migrate")
	r.MustRun("doctor")
	u := rig.NewUser("")
	for range 8 {
		r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	}
	r.Publish(u)
	r.Start()
	r.Settle(r.CRMGroup)
	for _, card := range r.Cards("true") {
		r.RequireCard(card.ID, u)
	}
}

func TestPhonesThatTheConflictRuleCannotSeeAreCountedAndTheManualMendsThem(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	tenant, u := rig.NewID(), rig.NewUser("")
	u.Phone = "+79160000002"
	old := r.AddCard(tenant, "", "8 916 000-00-02")
	r.AddCard(tenant, u.ID, "+79000000000")
	r.Publish(u)
	for _, output := range []string{r.MustFail("doctor"), r.MustRun("preview")} {
		require.Regexp(t, "(?s)1 live cards, such as "+old+".*rewrite those numbers in E.164", output)
	}
	r.Exec(regexp.MustCompile(`(?ms)^update crm\.clients[^;]*;`).FindString(read(t, "../docs/schema.md")))
	r.MustRun("doctor")
	require.Contains(t, r.MustRun("preview"), "1 phone conflicts would open")
}

func TestWritesAreDurableAndReadCommittedWhateverTheDatabaseSets(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	r.Exec(`do $$ begin
			execute format('alter database %I set synchronous_commit = off', current_database());
			execute format('alter database %I set default_transaction_isolation = ''repeatable read''', current_database());
		end $$`)
	r.Map(`clients: {also: {comment: "current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')"}}`)
	u := rig.NewUser("")
	card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	r.Publish(u)
	r.Start()
	r.Settle(r.CRMGroup)
	require.Equal(t, "on, read committed", r.Card(card).Comment)
}

func TestAnNpgsqlConnectionStringIsNamed(t *testing.T) {
	t.Parallel()
	result := rig.Bare(t, rig.CRMOnly).RunWith(rig.Env{"CRM_DSN": "Host=127.0.0.1;Port=1;Username=app;Password=SECRET"}, "doctor")
	require.Equal(t, 2, result.Code)
	require.Regexp(t, "(?s)Npgsql.*postgres://", result.Stderr)
	require.NotContains(t, result.Stderr, "SECRET")
}

func TestInitFindsOtherNamesAndAsksAboutTheRest(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Exec(`alter table crm.clients rename investor_user_id to "AccountId"; alter table crm.clients rename phone_number to "Тел"";--";
		alter table crm.clients drop deleted_at; alter table crm.clients add "IsDeleted" boolean not null default false;
		create unique index on crm.clients (tenant_id, "Тел"";--") where not "IsDeleted";
		alter table identity.users rename company_id to organization_id`)
	u := rig.NewUser(rig.NewID())
	r.Exec(`insert into crm.clients (tenant_id, "AccountId", first_name, last_name, "Тел"";--", "IsDeleted")
		values (gen_random_uuid(), $1, 'Имя', 'Фамилия', '+79000000000', false), (gen_random_uuid(), $1, 'Имя', 'Фамилия', '+79000000000', true)`, u.ID)
	record := u.Record()
	record.Value = []byte(strings.NewReplacer("LastName", "Surname", "CompanyId", "OrganizationId", "UserId", "Subject").Replace(string(record.Value)))
	r.Produce(record)

	draft := r.MustRun("init")
	t.Log(draft)
	require.Equal(t, 1, strings.Count(draft, "FILL IN"))
	require.NotContains(t, draft, u.Last)
	r.Map(strings.Replace(draft, "# phone_number: <column>", `phone_number: 'Тел";--'`, 1))
	r.MustRun("migrate")
	r.Start()
	r.Settle()
	r.RequireDoc(u)
	require.Equal(t, 1, r.Count(`select count(*) from crm.clients where "Тел"";--" = $1 and last_name = $2`, u.Phone, u.Last))
}

func TestVerifySaysWhichCardsItCouldNotCompare(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	r.AddCard(rig.NewID(), rig.NewID(), rig.NewPhone())
	require.Contains(t, r.MustRun("verify"), "1 cards were not checked: the source does not have their user")
	for range 20 {
		r.AddCard(rig.NewID(), rig.NewID(), rig.NewPhone())
	}
	require.Contains(t, r.MustFail("verify"), "none of 21 linked cards could be compared")
}
