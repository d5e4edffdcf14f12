package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADSNThatWouldShowItsPasswordIsRefusedUnquoted(t *testing.T) {
	for _, dsn := range []string{
		"postgres://app:pa@SECRET@db/crm",
		"postgres://app:pa@SECRET/rest@db/crm",
		"postgres://app:pa@SECRET?a=b@db/crm",
		"postgres://app:123/SECRET@db/crm",
		"postgres://app:/SECRET@db/crm",
		"postgres://app:SECRET/rest@db/crm",
		"postgres://app:SECRET%zz@db/crm",
		"postgres://app:SECRET/crm",
		"postgres://app:SECRET@db:port/crm",
		"postgres://app:SECRET@db/crm?sslmode=wrong",
		"postgres://db/crm&password=SECRET",
		"postgres://db?password=SECRET@rest",
		"postgres://db/crm?user=app;password=SECRET",
		" postgres://app:SECRET@db/crm?sslmode=require",
		`"postgres://app:SECRET@db/crm?sslmode=require"`,
		"postgresql+asyncpg://app:SECRET@db/crm?ssl=true",
		"app:SECRET@db/crm",
		"jdbc:postgresql://db/crm?user=app&password=SECRET",
		"Host=db;Username=app;Password=SECRET",
		"Host=db; Username=app; Password=SECRET",
		"Server=db;User Id=app;Pwd=SECRET",
		"host=db;user=app;password=SECRET",
		"host= password=SECRET",
		"host=db user= password=SECRET",
		"host=db dbname= password=SECRET",
		"host=db password='SECRET",
		"host=db password=two SECRET",
	} {
		if _, err := ParseDSN(dsn); assert.Error(t, err, dsn) {
			assert.NotContains(t, err.Error(), "SECRET")
		}
	}
}

func TestEveryUsualFormOfDSNKeepsItsPassword(t *testing.T) {
	for _, dsn := range []string{
		"postgres://app:p%40ss%2Fword@db.example.com:5432/crm?sslmode=require",
		"postgresql://app%40tenant:p%40ss%2Fword@[::1]:5432,db_2:5433/crm?target_session_attrs=read-write",
		"postgres://db/crm?user=app@tenant&password=p@ss/word",
		"postgres:///crm?host=/run/postgresql&password=p%40ss%2Fword",
		"host=db user=app@tenant password=p@ss/word dbname=crm options='-c search_path=crm' app.tenant=7",
		"host=/cloudsql/project:region:db password='p@ss/word'",
	} {
		config, err := ParseDSN(dsn)
		require.NoError(t, err, dsn)
		assert.Equal(t, "p@ss/word", config.ConnConfig.Password, dsn)
	}
}
