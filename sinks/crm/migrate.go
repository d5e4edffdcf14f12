package crm

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/internal/remedy"
)

//go:embed migrations/*.sql
var migrations embed.FS

// CreateReferenceTables creates the host application's two tables where they are absent.
func (s *Sink) CreateReferenceTables(ctx context.Context) error {
	if err := postgres.CreateIfAbsent(ctx, s.pool, s.tables.Clients, s.tables.render("reference_clients")); err != nil {
		return err
	}
	return postgres.CreateIfAbsent(ctx, s.pool, s.tables.Documents, s.tables.render("reference_documents"))
}

// Migrate adds what usersync needs: the version column and the index on
// investor_user_id to the host's table, and its own tables in schema usersync.
func (s *Sink) Migrate(ctx context.Context) error {
	if err := s.extendClients(ctx); err != nil {
		return err
	}
	if err := s.migrateOwnTables(ctx); err != nil {
		return fmt.Errorf("migrate schema usersync: %w", postgres.Redact(err))
	}
	return s.Check(ctx)
}

// Check reports whether the schema and the privileges allow every write. It changes nothing.
func (s *Sink) Check(ctx context.Context) error {
	host, err := s.inspectClients(ctx)
	if err != nil {
		return err
	}
	if !host.isView && !host.hasIndex {
		return remedy.With(fmt.Errorf("%s has no index on investor_user_id", s.tables.Clients), "run `usersync migrate`")
	}
	if err := s.apply(ctx, s.sql.apply, nil, false, false); err != nil {
		return postgres.Redact(err)
	}
	return postgres.Redact(s.query(ctx, s.pool, s.sql.release, []any{postgres.IDs(nil)}, nil, func() {}))
}

type clientsRelation struct{ isView, hasVersion, hasIndex bool }

func (s *Sink) inspectClients(ctx context.Context) (clientsRelation, error) {
	var r clientsRelation
	err := s.pool.QueryRow(ctx, s.tables.render("host"), postgres.Quote(s.tables.Clients)).Scan(&r.isView, &r.hasVersion, &r.hasIndex)
	if hasCode(err, pgerrcode.UndefinedTable, pgerrcode.InvalidSchemaName) {
		return r, remedy.With(fmt.Errorf("%s does not exist", s.tables.Clients),
			"set USERSYNC_CRM_CLIENTS_TABLE to the cards' table, or create one with `usersync migrate --reference-schema`")
	}
	return r, postgres.Redact(err)
}

func (s *Sink) extendClients(ctx context.Context) error {
	host, err := s.inspectClients(ctx)
	switch {
	case err != nil:
		return err
	case host.isView && !host.hasVersion:
		return remedy.With(fmt.Errorf("view %s has no identity_user_version", s.tables.Clients),
			"add a nullable bigint column to the table behind it and select it under that name, as docs/schema.md shows")
	case host.isView:
		return nil
	case !host.hasVersion:
		if err := s.addVersionColumn(ctx); err != nil {
			return err
		}
	}
	if host.hasIndex {
		return nil
	}
	const index = "usersync_clients_by_investor"
	schema := s.tables.Clients[:strings.LastIndexByte(s.tables.Clients, '.')+1]
	for _, statement := range []string{
		// An interrupted concurrent build leaves an invalid index behind.
		"drop index concurrently if exists " + postgres.Quote(schema+index),
		"create index concurrently " + index + " on " + postgres.Quote(s.tables.Clients) + " (investor_user_id) where deleted_at is null",
	} {
		if _, err := s.pool.Exec(ctx, statement); err != nil {
			return fmt.Errorf("index investor_user_id: %w", postgres.Redact(err))
		}
	}
	return nil
}

// addVersionColumn needs an exclusive lock for an instant. Every other query
// queues behind a wait for that lock, so it waits briefly and tries again.
func (s *Sink) addVersionColumn(ctx context.Context) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		_, err := s.pool.Exec(ctx, "set local lock_timeout = '250ms'; alter table "+postgres.Quote(s.tables.Clients)+
			" add column if not exists identity_user_version bigint")
		if err != nil && !hasCode(err, pgerrcode.LockNotAvailable) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(2*time.Minute))
	if hasCode(err, pgerrcode.LockNotAvailable) {
		return remedy.With(errors.New("a long transaction keeps "+s.tables.Clients+" locked"), "let it end and run `usersync migrate` again")
	}
	return postgres.Redact(backoff.LastError(err))
}

func (s *Sink) migrateOwnTables(ctx context.Context) error {
	if err := postgres.CreateSchema(ctx, s.pool, "usersync"); err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	locker, err := lock.NewPostgresTableLocker(lock.WithTableName("usersync.migration_lock"))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(s.pool), files,
		goose.WithTableName("usersync.schema_version"), goose.WithLocker(locker))
	if err != nil {
		return err
	}
	defer provider.Close()
	_, err = provider.Up(ctx)
	return err
}
