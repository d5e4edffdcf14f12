package host

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/tools/testenv"
)

func TestAPlanMadeForAnEmptyTableIsNotKept(t *testing.T) {
	config, err := postgres.ParseDSN(testenv.Database(t))
	require.NoError(t, err)
	config.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	defer pool.Close()
	// The planner calls an immutable function, so this one tells what the table was like at the time.
	_, err = pool.Exec(t.Context(), "create table t (); create function planned_for() returns bigint immutable language sql as 'select count(*) from t'")
	require.NoError(t, err)
	plannedFor := func() (rows int) {
		require.NoError(t, NewDB(pool, Access{}).Run(t.Context(), Query{SQL: "select planned_for()", Into: []any{&rows}, Frequent: true}))
		return rows
	}
	require.Zero(t, plannedFor())
	_, err = pool.Exec(t.Context(), "insert into t default values")
	require.NoError(t, err)
	time.Sleep(postgres.PlanLife)
	require.Equal(t, 1, plannedFor())
}
