package rig

import (
	"context"
	_ "embed" // for the schema
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

//go:embed efcore.sql
var efCoreSQL string

// CreateEFCoreTables creates the tables of efcore.sql in a Bare rig, and the source topic, and names the tables in Env.
func (r *Rig) CreateEFCoreTables() {
	r.T.Helper()
	r.Exec(efCoreSQL)
	r.Env["IDENTITY_USERS_TABLE"], r.Env["CRM_CLIENTS_TABLE"], r.Env["CRM_DOCUMENTS_TABLE"] = "identity.Users", "crm.Clients", "crm.ClientSearchDocuments"
	_, err := r.Admin.CreateTopic(r.T.Context(), Partitions, -1, nil, r.Topic)
	require.NoError(r.T, err)
}

// UseOwnRole makes the commands connect as a new role that owns nothing, so that policies apply to it.
// It returns the role, and the settings under which to migrate.
func (r *Rig) UseOwnRole() (role string, owner Env) {
	r.T.Helper()
	role, password := "test_"+strings.ReplaceAll(NewID(), "-", ""), NewID()
	r.Exec(strings.NewReplacer("ROLE", role, "SECRET", password).Replace(`create role ROLE login password 'SECRET';
		grant usage on schema crm, identity to ROLE;
		grant select on all tables in schema identity to ROLE;
		grant select, insert, update on all tables in schema crm to ROLE;
		alter default privileges grant usage on schemas to ROLE;
		alter default privileges grant select, insert, update, delete on tables to ROLE`))
	r.T.Cleanup(func() {
		_, err := r.DB.Exec(context.Background(), "drop owned by "+role+"; drop role "+role)
		require.NoError(r.T, err)
	})
	owner = Env{"CRM_DSN": r.Env["CRM_DSN"], "IDENTITY_DSN": r.Env["IDENTITY_DSN"]}
	for setting, dsn := range owner {
		if u, err := url.Parse(dsn); err == nil && u.Scheme != "" {
			u.User = url.UserPassword(role, password)
			r.Env[setting] = u.String()
		} else {
			r.Env[setting] = dsn + " user=" + role + " password=" + password
		}
	}
	return role, owner
}

// Map makes the text the mapping file of every later command.
func (r *Rig) Map(text string) {
	r.T.Helper()
	r.Env["MAPPING"] = filepath.Join(r.T.TempDir(), "mapping.yaml")
	require.NoError(r.T, os.WriteFile(r.Env["MAPPING"], []byte(text), 0o600))
}

// MustFail runs a command that must find a problem or fail at its job, and returns all that it printed.
func (r *Rig) MustFail(args ...string) string {
	r.T.Helper()
	result := r.Run(args...)
	require.Contains(r.T, []int{1, 3}, result.Code, "usersync %v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout + result.Stderr
}
