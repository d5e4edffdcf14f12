package crm

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/internal/remedy"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Tables names the host application's two tables.
func (s *Sink) Tables() string { return s.schema.Clients.Name + " and " + s.schema.Documents.Name }

// CreateReferenceTables creates the host application's two tables where they are absent.
func (s *Sink) CreateReferenceTables(ctx context.Context) error {
	create := func(file, name string) error {
		return postgres.CreateIfAbsent(ctx, s.db.Pool, name, render(file, postgres.Quote(name)))
	}
	if err := create("reference_clients.sql", s.schema.Clients.Name); err != nil {
		return err
	}
	return create("reference_documents.sql", s.schema.Documents.Name)
}

// Migrate adds what usersync needs: two columns and three indexes
// to the host's table, and its own tables in schema usersync.
// It reads no card, so it does not mind what policies hide from the role that runs it.
func (s *Sink) Migrate(ctx context.Context) error {
	d, err := s.describe(ctx)
	if err != nil {
		return err
	}
	if err := s.extendClients(ctx, d.clients); err != nil {
		return err
	}
	if err := s.migrateOwnTables(ctx); err != nil {
		return fmt.Errorf("migrate schema usersync: %w", postgres.Redact(err))
	}
	if d, err = s.describe(ctx); err != nil {
		return err
	}
	return s.tryStatements(ctx, d.statements("true"))
}

func (s *Sink) extendClients(ctx context.Context, clients *host.Bound) error {
	if _, hasVersion := clients.Ours[host.Version]; clients.IsView && !hasVersion {
		return remedy.With(fmt.Errorf("view %s has no %s", clients, host.Version),
			"add a nullable bigint column to the table behind it and select it under that name, as docs/schema.md shows")
	}
	for _, c := range [...]struct{ ours, pascal, sqlType string }{{host.Version, "IdentityUserVersion", "bigint"}, {host.SyncedUser, "IdentitySyncedUserId", "uuid"}} {
		if s.wants(clients, c.ours) {
			if err := s.addColumn(ctx, clients, c.ours, c.pascal, c.sqlType); err != nil {
				return postgres.Redact(err)
			}
		}
	}
	for _, index := range (dialect{clients: clients}).missingIndexes() {
		// The alias c is not allowed here.
		definition := "(" + clients.Ours[index.column].SQL() + ") where " + strings.ReplaceAll(index.where, `c."`, `"`)
		if err := s.createIndex(ctx, clients.Relation, index.name, definition); err != nil {
			return fmt.Errorf("index %s: %w", index.column, postgres.Redact(err))
		}
	}
	return nil
}

// wants reports whether the table lacks one of usersync's own columns, and may be given it.
func (s *Sink) wants(clients *host.Bound, ours string) bool {
	theirs, mapped := s.schema.Clients.Columns[ours]
	return clients.Ours[ours].Name == "" && !clients.IsView && (!mapped || theirs != "")
}

type partialIndex struct{ name, column, where string }

func (d dialect) missingIndexes() (missing []partialIndex) {
	if d.clients.IsView {
		return nil
	}
	if !slices.ContainsFunc(d.clients.Indexes, func(i host.Index) bool { return i.Columns[0] == d.clients.Ours["investor_user_id"].Name }) {
		missing = append(missing, partialIndex{"usersync_clients_by_investor", "investor_user_id", d.Live("c")})
	}
	for _, index := range [...]partialIndex{{"usersync_new_links", host.SyncedUser, d.NewLink("c")}, {"usersync_clients_away", host.SyncedUser, d.Away("c")}} {
		if d.HasLinks() && !slices.ContainsFunc(d.clients.Indexes, func(i host.Index) bool { return i.Name == index.name }) {
			missing = append(missing, index)
		}
	}
	return missing
}

// createIndex blocks no write. A partitioned table cannot be indexed concurrently,
// so it gets an empty index, to which each partition's own is then attached.
func (s *Sink) createIndex(ctx context.Context, table *host.Relation, name, definition string) error {
	index := pgx.Identifier{table.Schema, name}.Sanitize()
	if !table.IsPartitioned {
		// An interrupted concurrent build leaves an invalid index behind.
		if _, err := s.db.Pool.Exec(ctx, "drop index concurrently if exists "+index); err != nil {
			return err
		}
		_, err := s.db.Pool.Exec(ctx, "create index concurrently "+name+" on "+table.SQL()+" "+definition)
		return err
	}
	if err := s.alter(ctx, table, "create index if not exists "+name+" on only "+table.SQL()+" "+definition); err != nil {
		return err
	}
	type partition struct {
		Schema, Name           string
		OID                    int64
		IsPartitioned, Indexed bool
	}
	rows, _ := s.db.Pool.Query(ctx, render("partitions.sql", ""), table.SQL(), index)
	partitions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[partition])
	if err != nil {
		return err
	}
	for _, p := range slices.DeleteFunc(partitions, func(p partition) bool { return p.Indexed }) {
		part, partName := &host.Relation{Schema: p.Schema, Name: p.Name, IsPartitioned: p.IsPartitioned}, fmt.Sprint(strings.TrimRight(name, "_0123456789"), "_", p.OID)
		if err := s.createIndex(ctx, part, partName, definition); err != nil {
			return err
		}
		if err := s.alter(ctx, part, "alter index "+index+" attach partition "+pgx.Identifier{p.Schema, partName}.Sanitize()); err != nil {
			return err
		}
	}
	return nil
}

// addColumn names the column as the mapping does, or else in the style of its neighbours.
// Whoever has been granted the version column alone gets this one in the same transaction.
func (s *Sink) addColumn(ctx context.Context, clients *host.Bound, ours, pascal, sqlType string) error {
	name := ours
	if first, _ := utf8.DecodeRuneInString(clients.Ours["id"].Name); unicode.IsUpper(first) {
		name = pascal
	}
	column := host.Column{Name: postgres.Unquote(cmp.Or(s.schema.Clients.Columns[ours], name))}
	rows, _ := s.db.Pool.Query(ctx, render("copy_grants.sql", ""), clients.SQL(), clients.Ours[host.Version].Name, column.Name)
	grants, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	clients.Ours[ours] = column
	add := "alter table " + clients.SQL() + " add column if not exists " + column.SQL() + " " + sqlType
	return s.alter(ctx, clients.Relation, strings.Join(append([]string{add}, grants...), "; "))
}

// alter runs a statement that needs a strong lock for an instant. Every other
// query queues behind a wait for that lock, so it waits briefly and tries again.
func (s *Sink) alter(ctx context.Context, table *host.Relation, statement string) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		_, err := s.db.Pool.Exec(ctx, "set local lock_timeout = '250ms'; "+statement)
		if err != nil && !hasCode(err, pgerrcode.LockNotAvailable) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(2*time.Minute))
	if hasCode(err, pgerrcode.LockNotAvailable) {
		return remedy.With(fmt.Errorf("a long transaction keeps %s locked", table), "let it end and run `usersync migrate` again")
	}
	return backoff.LastError(err)
}

func (s *Sink) migrateOwnTables(ctx context.Context) error {
	if err := postgres.CreateSchema(ctx, s.db.Pool, "usersync"); err != nil {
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
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(s.db.Pool), files,
		goose.WithTableName("usersync.schema_version"), goose.WithLocker(locker))
	if err != nil {
		return err
	}
	defer provider.Close()
	_, err = provider.Up(ctx)
	return err
}
