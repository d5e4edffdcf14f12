// Package sinktest gives a test both sinks and the users table, migrated and empty, on real services.
package sinktest

import (
	"fmt"
	"log/slog"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/crm"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/tools/testenv"
)

// Site is a database with the reference schema.
type Site struct {
	T      *testing.T
	DB     *pgxpool.Pool
	Source *identity.Users
	Cards  *crm.Sink
}

// New returns a site for a test, which it makes parallel.
func New(t *testing.T) *Site {
	t.Helper()
	t.Parallel()
	pool, err := postgres.Open(t.Context(), testenv.Database(t), postgres.Writing)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	rules, err := events.NewRules("RU", events.Mapping{})
	require.NoError(t, err)
	s := &Site{
		T: t, DB: pool, Source: identity.NewUsers(pool, host.Table{Name: "identity.users"}, host.Access{}, rules),
		Cards: crm.New(pool, crm.Schema{Clients: host.Table{Name: "crm.clients"}, Documents: host.Table{Name: "crm.client_search_documents"}}),
	}
	s.Cards.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	require.NoError(t, s.Source.CreateReferenceTable(t.Context()))
	require.NoError(t, s.Cards.CreateReferenceTables(t.Context()))
	require.NoError(t, s.Cards.Migrate(t.Context()))
	return s
}

// NewIndex returns an empty index of three shards.
func (s *Site) NewIndex() *elastic.Sink {
	s.T.Helper()
	address, err := url.Parse(testenv.SearchURL(s.T))
	require.NoError(s.T, err)
	transport, err := elastic.NewTransport(elastic.Connection{URLs: []*url.URL{address}})
	require.NoError(s.T, err)
	index := elastic.New(transport, testenv.Name(s.T), s.Source)
	index.Profile = testenv.Profile()
	require.NoError(s.T, index.Migrate(s.T.Context(), 3))
	return index
}

// Exec runs SQL that must succeed.
func (s *Site) Exec(sql string, args ...any) {
	s.T.Helper()
	_, err := s.DB.Exec(s.T.Context(), sql, args...)
	require.NoError(s.T, err)
}

var phones atomic.Int64

// NewPhone returns a number that no other call has returned.
func NewPhone() string { return fmt.Sprintf("+7916%07d", phones.Add(1)) }

// NewUser returns an active user at version 1, in a company of their own.
func NewUser() events.User {
	return events.User{
		ID: uuid.New(), Version: 1, FirstName: "Юлия", LastName: "Щукина", Phone: NewPhone(), Type: "Agent", Status: events.StatusActive, CompanyID: uuid.New(),
	}
}

// Next returns the user's next version, with a change.
func Next(u events.User, change func(*events.User)) events.User {
	u.Version++
	change(&u)
	return u
}

// Save writes the users to the users table.
func (s *Site) Save(users ...events.User) {
	s.T.Helper()
	for _, u := range users {
		s.Exec("delete from identity.users where id = $1", postgres.ID(u.ID))
		s.Exec(`insert into identity.users (id, company_id, version, first_name, last_name, phone_number, type, status) values ($1, $2, $3, $4, $5, $6, $7, $8)`,
			postgres.ID(u.ID), postgres.ID(u.CompanyID), u.Version, u.FirstName, u.LastName, u.Phone, u.Type, u.Status)
	}
}

// AddCard adds a card that no snapshot has reached, and returns its id. A user of uuid.Nil leaves it unlinked.
func (s *Site) AddCard(tenant, user uuid.UUID, phone string) uuid.UUID {
	s.T.Helper()
	id := uuid.New()
	s.Exec("insert into crm.clients (id, tenant_id, investor_user_id, first_name, last_name, phone_number) values ($1, $2, $3, 'Имя', 'Фамилия', $4)",
		postgres.ID(id), postgres.ID(tenant), postgres.ID(user), phone)
	return id
}

// Change returns a change of the user in a new message.
func Change(u events.User, intent sinks.Intent, former ...uuid.UUID) *sinks.Change {
	return &sinks.Change{User: u, MessageID: uuid.New(), Intent: intent, Former: former, Received: time.Now()}
}

// Write delivers the changes, which must meet no outage, and returns their results.
func (s *Site) Write(sink sinks.Sink, batch ...*sinks.Change) []sinks.Result {
	s.T.Helper()
	results := make([]sinks.Result, len(batch))
	require.NoError(s.T, sinks.Deliver(s.T.Context(), sinks.Split(sink, crm.Batching), batch, results))
	return results
}
