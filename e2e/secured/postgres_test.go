package secured

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
)

// postgresPassword needs escaping in a URL and quoting among keywords.
const postgresPassword = "p@ss /:?#%" + secret

// database is a PostgreSQL server that lets every role but the superuser in only through TLS, with a SCRAM password.
type database struct {
	*stack.Postgres
	caFile string
}

// startDatabase returns the server and a rig on it, with the roles of docs/security.md and no grants.
func startDatabase(t *testing.T, env ...rig.Env) (*database, *rig.Rig) {
	t.Helper()
	ca := newCA(t)
	server := ca.server(t)
	postgres, err := stack.StartPostgres(t.Context(), stack.PostgresOptions{
		NoFsync:  true,
		Settings: map[string]string{"ssl": "on"},
		Files:    map[string]string{"server.crt": server.certPEM, "server.key": server.keyPEM},
		HBA:      []string{"host all postgres 127.0.0.1/32 trust", "hostssl all all 127.0.0.1/32 scram-sha-256", "hostnossl all all 127.0.0.1/32 reject"},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, postgres.Close()) })
	r := rig.Bare(t, append(env, rig.Env{"CRM_DSN": postgres.DSN("postgres")})...)
	for _, role := range []string{"crm_owner", "usersync", "usersync_reader"} {
		r.Exec(fmt.Sprintf("create role %s login password '%s'", role, postgresPassword))
	}
	return &database{postgres, fileOf(t, ca.certPEM)}, r
}

func (d *database) dsn(role, password string) string {
	dsn := url.URL{
		Scheme: "postgres", User: url.UserPassword(role, password), Host: d.Addr(), Path: "postgres",
		RawQuery: url.Values{"sslmode": {"verify-full"}, "sslrootcert": {d.caFile}}.Encode(),
	}
	return dsn.String()
}

// grant runs the SQL of a section of docs/security.md.
func grant(t *testing.T, r *rig.Rig, heading string) {
	t.Helper()
	_, block, found := strings.Cut(documented(t, heading), "```sql\n")
	require.True(t, found)
	statements, _, _ := strings.Cut(block, "```")
	r.Exec(statements)
}

func TestSecuredPostgreSQL(t *testing.T) {
	t.Parallel()
	d, r := startDatabase(t)
	r.Exec("create schema crm authorization crm_owner")
	grant(t, r, "Grants to migrate")
	mustRun(r, rig.Env{"CRM_DSN": d.dsn("crm_owner", postgresPassword)}, "migrate", "--reference-schema")
	grant(t, r, "Grants on the CRM database")
	grant(t, r, "Grants on the identity database")
	r.Env = merged(r.Env, rig.Env{
		"CRM_DSN": "", "CRM_DSN_FILE": fileOf(t, d.dsn("usersync", postgresPassword)+"\n"),
		"IDENTITY_DSN": "", "IDENTITY_DSN_FILE": fileOf(t, d.dsn("usersync_reader", postgresPassword)),
	})

	t.Run("doctor explains a refused connection", func(t *testing.T) {
		right := d.dsn("usersync", postgresPassword)
		for cause, dsn := range map[string]string{
			"password authentication failed": d.dsn("usersync", "wrong-"+secret),
			"unknown authority":              (&database{d.Postgres, fileOf(t, newCA(t).certPEM)}).dsn("usersync", postgresPassword),
			"no encryption":                  strings.Replace(right, "verify-full", "disable", 1),
		} {
			text := diagnosis(within(t, r), rig.Env{"ONLY": "crm", "CRM_DSN": dsn, "CRM_DSN_FILE": ""})
			assert.Contains(t, text, cause)
			assert.Contains(t, text, "sslmode")
			assert.NotContains(t, text, secret)
		}
	})
	t.Run("every documented column privilege is needed", func(t *testing.T) { everyColumnPrivilegeIsNeeded(within(t, r)) })
	t.Run("the documented grants cover every command", func(t *testing.T) { documentedGrantsCoverEveryCommand(within(t, r)) })
}

func everyColumnPrivilegeIsNeeded(r *rig.Rig) {
	rows, _ := r.DB.Query(r.T.Context(), `
		select format('%s (%s) on %s.%s', privilege_type, column_name, table_schema, table_name), grantee::text
		from information_schema.column_privileges where grantee like 'usersync%' and table_schema <> 'usersync'`)
	grants, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Privilege, Role string }])
	require.NoError(r.T, err)
	require.NotEmpty(r.T, grants)
	for _, g := range grants {
		only := rig.CRMOnly
		if g.Role == "usersync_reader" {
			only = rig.SearchOnly
		}
		r.Exec("revoke " + g.Privilege + " from " + g.Role)
		result := r.RunWith(only, "doctor")
		r.Exec("grant " + g.Privilege + " to " + g.Role)
		assert.Contains(r.T, result.Stdout, "docs/security.md", "doctor without %s", g.Privilege)
	}
}

func documentedGrantsCoverEveryCommand(r *rig.Rig) {
	t := r.T
	r.MustRun("doctor")
	replica := r.Start(rig.Env{"INBOX_RETENTION": "1s", "LOG_LEVEL": "debug"})
	user, card := requireFlow(r)
	r.RequireDoc(user)
	assert.Contains(t, r.MustRun("search", "--company", user.Company, user.Last), user.ID)

	// A swap of two numbers takes every statement about conflicts.
	other := rig.NewUser(user.Company)
	otherCard := r.AddCard(r.Card(card).Tenant, other.ID, other.Phone)
	user, other = user.WithPhone(other.Phone), other.WithPhone(user.Phone)
	r.Publish(user)
	r.Settle()
	assert.Contains(t, r.MustRun("conflicts", "list"), card)
	assert.Contains(t, r.MustRun("status"), "open phone conflicts: 1")
	r.Publish(other)
	r.Settle()
	r.RequireCard(card, user)
	r.RequireCard(otherCard, other)
	r.Await("the inbox is pruned", func() bool { return r.Count("select count(*) from usersync.inbox") == 0 })

	r.Exec("update crm.clients set last_name = 'Другая' where id = $1", card)
	r.MustRun("verify", "--repair", "--grace", "0s")
	r.RequireCard(card, user)
	r.MustRun("rebuild")
	r.RequireDoc(user)

	assert.Zero(t, r.Count("select count(*) from pg_stat_activity join pg_stat_ssl using (pid) where usename like 'usersync%' and not ssl"))
	assert.Zero(t, r.Count(`select count(*) where has_any_column_privilege('usersync_reader', 'identity.users', 'insert, update')
		or has_any_column_privilege('usersync', 'crm.clients', 'insert') or has_table_privilege('usersync', 'crm.clients', 'delete')
		or has_column_privilege('usersync', 'crm.clients', 'comment', 'select, update')
		or has_column_privilege('usersync', 'crm.clients', 'investor_user_id', 'update')`))
	assert.NotContains(t, replica.Logs(), "permission denied")
	assert.NotContains(t, replica.Logs(), secret)
}
