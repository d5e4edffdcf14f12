// Package crm writes users' names and phones to their client cards in PostgreSQL.
package crm

import (
	"context"
	"errors"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/sinks"
)

// Batching keeps a transaction, and so the locks that agents may wait for, to about a tenth of a second.
var Batching = sinks.Batching{Size: 1000, Pace: 25 * time.Millisecond}

// raceTries is how often one snapshot may lose a race for its cards before it is a dead letter.
const raceTries = 3

// Sink is the CRM database.
type Sink struct {
	pool   *pgxpool.Pool
	tables Tables
	sql    statements
}

// New returns a sink that writes to tables through pool.
func New(pool *pgxpool.Pool, tables Tables) *Sink {
	return &Sink{pool: pool, tables: tables, sql: tables.statements()}
}

// Write implements sinks.Sink. The batch is one transaction.
func (s *Sink) Write(ctx context.Context, batch []*sinks.Change) error {
	return s.write(ctx, batch, false)
}

// Repair is Write for snapshots read from the source: it also rewrites cards
// that are at the same version, though never newer ones.
func (s *Sink) Repair(ctx context.Context, batch []*sinks.Change) error {
	return s.write(ctx, batch, true)
}

func (s *Sink) write(ctx context.Context, batch []*sinks.Change, repair bool) error {
	// The table has stopped every duplicate that it knows of, so the first try expects none.
	sql := s.sql.applyUnseen
	if slices.ContainsFunc(batch, func(c *sinks.Change) bool { return c.Reread }) {
		sql = s.sql.apply
	}
	for try := 1; ; try++ {
		err := s.apply(ctx, sql, batch, repair, try > 1)
		if sql != s.sql.apply && isKnownMessage(err) {
			sql = s.sql.apply
			err = s.apply(ctx, sql, batch, repair, try > 1)
		}
		switch {
		case err == nil:
			s.settleBatch(ctx, batch)
			return nil
		case isRace(err) && try < raceTries:
		case isRace(err):
			return &events.Fault{Cause: events.CauseCardRace, Reason: "three tries lost a race for a card: " + postgres.Redact(err).Error()}
		case isRefusal(err):
			return &events.Fault{Cause: events.CauseRejected, Reason: "the CRM schema refuses a value: " + postgres.Redact(err).Error()}
		default:
			return postgres.Redact(err)
		}
	}
}

// apply runs apply.sql and, if it commits, sets every change's result. Looking
// for a user's twin cards costs a lookup, so it is left to the retry that they cause.
func (s *Sink) apply(ctx context.Context, sql string, batch []*sinks.Change, repair, mindTwins bool) error {
	n := len(batch)
	var (
		users, messages             = make([]pgtype.UUID, n), make([]pgtype.UUID, n)
		versions, offsets           = make([]int64, n), make([]int64, n)
		first, middle, last, phones = make([]string, n), make([]string, n), make([]string, n), make([]string, n)
		pastInbox, duplicate, cards = make([]bool, n), make([]bool, n), make([]sinks.Cards, n)
		contested, wanted           = make([]bool, n), make(map[string]bool, n)
	)
	for i, c := range batch {
		u := &c.User
		contested[i], wanted[u.Phone] = wanted[u.Phone], true
		users[i], versions[i], phones[i] = postgres.ID(u.ID), u.Version, u.Phone
		first[i], middle[i], last[i] = u.FirstName, u.MiddleName, u.LastName
		// A change that stands in for a dropped one must not be stopped by its own MessageId.
		messages[i], offsets[i], pastInbox[i] = postgres.ID(c.MessageID), c.SourceOffset, c.Reread || c.Superseding
	}

	var (
		number int
		what   string
		card   pgtype.UUID
	)
	err := s.query(ctx, s.pool, sql,
		[]any{users, versions, first, middle, last, phones, messages, offsets, pastInbox, contested, repair, mindTwins},
		[]any{&number, &what, &card}, func() {
			switch met := &cards[number-1]; what {
			case "conflict":
				met.Conflicts = append(met.Conflicts, card.Bytes)
				fallthrough
			case "updated":
				met.Updated = append(met.Updated, card.Bytes)
			case "stale":
				met.Stale = append(met.Stale, card.Bytes)
			case "duplicate":
				duplicate[number-1] = true
			}
		})
	if err != nil {
		return err
	}
	for i, c := range batch {
		c.Result = sinks.Result{Outcome: sinks.NoMatch, Cards: &cards[i]}
		switch {
		case len(cards[i].Updated) > 0:
			c.Result.Outcome = sinks.Updated
		case duplicate[i]:
			c.Result.Outcome = sinks.SkippedDuplicate
		case len(cards[i].Stale) > 0:
			c.Result.Outcome = sinks.SkippedStale
		}
	}
	return nil
}

// settleBatch closes the conflicts that a committed batch has opened or freed.
// It runs after the commit so that, of two partitions that hand a number over
// at once, the later one sees both. What it fails to close, Sweep does.
func (s *Sink) settleBatch(ctx context.Context, batch []*sinks.Change) {
	var updated []uuid.UUID
	for _, c := range batch {
		updated = append(updated, c.Result.Cards.Updated...)
	}
	involved, err := s.ids(ctx, s.pool, s.sql.involved, updated)
	if err != nil {
		return
	}
	released, _ := s.settle(ctx, involved)
	for _, c := range batch {
		cards := c.Result.Cards
		cards.Conflicts = slices.DeleteFunc(cards.Conflicts, func(card uuid.UUID) bool { return released[card] })
	}
}

// batcher is a pool or a transaction.
type batcher interface {
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// query runs one statement under planner.sql in one round trip, which on a pool is one transaction.
func (s *Sink) query(ctx context.Context, db batcher, sql string, args, columns []any, eachRow func()) error {
	var batch pgx.Batch
	batch.Queue(s.sql.planner)
	if sinks.Shared(ctx) {
		batch.Queue("select set_config('lock_timeout', '500ms', true)")
	}
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, columns, func() error { eachRow(); return nil })
		return err
	})
	return db.SendBatch(ctx, &batch).Close()
}

// ids runs a statement that takes a list of cards and returns one.
func (s *Sink) ids(ctx context.Context, db batcher, sql string, cards []uuid.UUID) ([]uuid.UUID, error) {
	if len(cards) == 0 {
		return nil, nil
	}
	var (
		found []uuid.UUID
		id    pgtype.UUID
	)
	if err := s.query(ctx, db, sql, []any{postgres.IDs(cards)}, []any{&id}, func() { found = append(found, id.Bytes) }); err != nil {
		return nil, err
	}
	return found, nil
}

func hasCode(err error, codes ...string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, server.Code)
}

func isKnownMessage(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == pgerrcode.UniqueViolation && server.SchemaName == "usersync" && server.TableName == "inbox"
}

// isRace reports whether someone else was changing the same cards or taking the same number.
func isRace(err error) bool {
	return hasCode(err, pgerrcode.UniqueViolation, pgerrcode.DeadlockDetected, pgerrcode.SerializationFailure)
}

// isRefusal reports whether the schema is right and one snapshot's values do not fit it.
func isRefusal(err error) bool {
	return hasCode(err, pgerrcode.StringDataRightTruncationDataException, pgerrcode.CheckViolation,
		pgerrcode.CharacterNotInRepertoire, pgerrcode.UntranslatableCharacter, pgerrcode.NumericValueOutOfRange)
}
