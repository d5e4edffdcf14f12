// Package searchtest fills an index and a users table directly, without Kafka,
// for the search's tests and its benchmark.
package searchtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/identity"
)

// Table is the users table that CreateTable makes.
const Table = "identity.users"

// CreateTable makes the identity service's users table.
func CreateTable(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `CREATE SCHEMA identity;
		CREATE TABLE identity.users (
			id uuid PRIMARY KEY, company_id uuid, first_name text NOT NULL, middle_name text,
			last_name text NOT NULL, phone_number text NOT NULL, email text, type text NOT NULL,
			status text NOT NULL, version bigint NOT NULL, updated_at timestamptz NOT NULL DEFAULT now())`)
	return err
}

// Insert adds users to the table.
func Insert(ctx context.Context, pool *pgxpool.Pool, users []events.User) error {
	columns := []string{"id", "company_id", "first_name", "middle_name", "last_name", "phone_number", "email", "type", "status", "version"}
	orNull := func(value string) *string {
		if value == "" {
			return nil
		}
		return &value
	}
	_, err := pool.CopyFrom(ctx, pgx.Identifier{"identity", "users"}, columns, pgx.CopyFromSlice(len(users), func(i int) ([]any, error) {
		u := &users[i]
		return []any{[16]byte(u.ID), [16]byte(u.CompanyID), u.FirstName, orNull(u.MiddleName), u.LastName, u.Phone, orNull(u.Email), u.Type, u.Status, u.Version}, nil
	}))
	return err
}

// Connect returns a transport to the engine that does not retry.
func Connect(address string) (esapi.Transport, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return elastictransport.NewClient(elastictransport.WithURLs(parsed), elastictransport.WithDisableRetry())
}

// Source returns a reader of a users table that needs no mapping.
func Source(pool *pgxpool.Pool, table string) *identity.Users {
	return identity.NewUsers(pool, host.Table{Name: table}, host.Access{}, new(events.Rules))
}

// Call runs a request and decodes its answer. Its error quotes the engine, so
// it is for made-up people only.
func Call[T any](ctx context.Context, transport esapi.Transport, request esapi.Request) (answer T, err error) {
	response, err := request.Do(ctx, transport)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, err
	}
	if response.IsError() {
		return answer, fmt.Errorf("the engine answered %d: %s", response.StatusCode, body)
	}
	return answer, json.Unmarshal(body, &answer)
}

// Index is an index and the way to write its documents.
type Index struct {
	Transport esapi.Transport
	Name      string
	Append    func(dst []byte, u *events.User, indexedAt time.Time) []byte
}

// Create makes the index from its settings and mapping.
func (x Index) Create(ctx context.Context, body []byte) error {
	_, err := Call[struct{}](ctx, x.Transport, esapi.IndicesCreateRequest{Index: x.Name, Body: bytes.NewReader(body)})
	return err
}

// Write indexes users in one bulk request, and fails if any is refused.
func (x Index) Write(ctx context.Context, users []events.User) error {
	var body []byte
	for i := range users {
		u := &users[i]
		body = fmt.Appendf(body, `{"index":{"_id":"%s","routing":"%s"}}`+"\n", u.ID, u.CompanyID)
		body = append(x.Append(body, u, time.Now()), '\n')
	}
	answer, err := Call[struct{ Items []json.RawMessage }](ctx, x.Transport, esapi.BulkRequest{
		Index: x.Name, Body: bytes.NewReader(body), FilterPath: []string{"items.*.error"},
	})
	if err == nil && len(answer.Items) > 0 {
		err = fmt.Errorf("the engine refused %d documents, the first with %s", len(answer.Items), answer.Items[0])
	}
	return err
}

// Refresh makes what was written searchable.
func (x Index) Refresh(ctx context.Context) error {
	_, err := Call[struct{}](ctx, x.Transport, esapi.IndicesRefreshRequest{Index: []string{x.Name}})
	return err
}
