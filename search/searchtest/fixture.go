package searchtest

import (
	"strings"
	"testing"
	"uuid"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/tools/testenv"
)

// Fixture is a test's own index of three shards and its own database.
type Fixture struct {
	Index    Index
	Pool     *pgxpool.Pool
	Searcher *search.Searcher
}

// New returns a fixture in which both the index and the table hold users.
func New(t testing.TB, users ...events.User) *Fixture {
	t.Helper()
	transport, err := Connect(testenv.SearchURL(t))
	require.NoError(t, err)
	pool, err := pgxpool.New(t.Context(), testenv.Database(t))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	index := Index{transport, testenv.Name(t), testenv.Profile().Append}
	require.NoError(t, index.Create(t.Context(), testenv.Profile().IndexBody(3)))
	require.NoError(t, CreateTable(t.Context(), pool))
	f := &Fixture{index, pool, search.New(transport, index.Name, Source(pool, Table))}
	f.Add(t, users...)
	return f
}

// Add puts users into both the table and the index.
func (f *Fixture) Add(t testing.TB, users ...events.User) {
	t.Helper()
	require.NoError(t, Insert(t.Context(), f.Pool, users))
	require.NoError(t, f.Index.Write(t.Context(), users))
	require.NoError(t, f.Index.Refresh(t.Context()))
}

// Exec changes the database alone, so that the index lags.
func (f *Fixture) Exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	_, err := f.Pool.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

// Person returns an active agent from "Surname First [Middle [phone [email]]]".
// An underscore stands for a part that is left out.
func Person(company uuid.UUID, description string) events.User {
	u := events.User{ID: uuid.New(), CompanyID: company, Version: 1, Type: "Agent", Status: events.StatusActive}
	fields := []*string{&u.LastName, &u.FirstName, &u.MiddleName, &u.Phone, &u.Email}
	for i, value := range strings.Fields(description) {
		if value != "_" {
			*fields[i] = value
		}
	}
	return u
}
