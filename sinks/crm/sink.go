// Package crm writes users' names and phones to their client cards in PostgreSQL.
package crm

import (
	"context"
	"log/slog"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/sinks"
)

// Batching keeps a transaction, and so the locks that agents may wait for, short.
var Batching = sinks.Batching{Size: 1000, Brief: 180 * time.Millisecond, Pace: 25 * time.Millisecond}

// Schema is the host application's tables, or the views that stand in for them.
type Schema struct {
	Clients, Documents host.Table
	Access             host.Access
}

// Sink is the CRM database. It reads and writes nothing while a policy may hide cards.
type Sink struct {
	// Log gets the failures that fail no call.
	Log *slog.Logger

	db      *host.DB
	schema  Schema
	binding host.Binding[statements]
}

// New returns a sink that writes through pool. It connects to nothing yet.
func New(pool *pgxpool.Pool, schema Schema) *Sink {
	s := &Sink{Log: slog.Default(), db: host.NewDB(pool, schema.Access), schema: schema}
	s.binding.Make = s.bindMigrated
	return s
}

// Write implements sinks.Sink. The batch is one transaction.
func (s *Sink) Write(ctx context.Context, batch []*sinks.Change) (results []sinks.Result, _ error) {
	// The table has stopped every duplicate that it knows of, so the first try expects none.
	unseen := !slices.ContainsFunc(batch, func(c *sinks.Change) bool { return c.Intent.Has(sinks.Reread) || c.Held != nil })
	for try := 1; ; try++ {
		var conflicts bool
		err := s.binding.Use(ctx, func(sql *statements) (err error) {
			if unseen {
				if results, conflicts, err = s.apply(ctx, sql, sql.applyUnseen, batch, try > 1); !isKnownMessage(err) {
					return err
				}
				unseen = false
			}
			results, conflicts, err = s.apply(ctx, sql, sql.apply, batch, try > 1)
			return err
		})
		switch {
		case err == nil && !conflicts:
			return results, nil
		case err == nil:
			if err := s.settleBatch(ctx, results); err != nil && !isPassing(err) && ctx.Err() == nil {
				s.Log.Warn("phone conflicts are left to the next sweep", "error", postgres.Redact(err))
			}
			return results, nil
		case isRace(err) && try < raceTries:
		case isLocked(err) && try == 1: // the next try steps round a card that was locked during this one
		default:
			return nil, postgres.Redact(asFault(err))
		}
	}
}

// apply runs apply.sql, and reports whether any conflict, of any card, is open after it. Looking
// for a user's twin cards costs a lookup, so it is left to the retry that they cause.
func (s *Sink) apply(ctx context.Context, sql *statements, statement string, batch []*sinks.Change, mindTwins bool) (_ []sinks.Result, conflicts bool, _ error) {
	n := len(batch)
	var (
		messages, offsets           = make([]pgtype.UUID, n), make([]int64, n)
		pastInbox, duplicate, cards = make([]bool, n), make([]bool, n), make([]sinks.Targets, n)
		overwrite, lower            = make([]bool, n), make([]bool, n)
		missed                      []uuid.UUID
		locked                      = make([]bool, n)
		contested, wanted           = make([]bool, n), make(map[string]bool, n)
	)
	for i, c := range batch {
		contested[i], wanted[c.User.Phone] = wanted[c.User.Phone], true
		overwrite[i], lower[i] = c.Intent.Has(sinks.Overwrite), c.Intent.Has(sinks.Lower)
		// A change that stands in for a dropped one must not be stopped by its own MessageId.
		messages[i], offsets[i], pastInbox[i] = postgres.ID(c.MessageID), c.SourceOffset, c.Intent.Has(sinks.Reread|sinks.Superseding)
	}

	var (
		number int
		what   string
		card   pgtype.UUID
	)
	queries := sql.asGuest(host.Query{
		SQL: statement, Frequent: true, Took: sinks.Timer(ctx),
		Args: append(snapshotColumns(n, func(i int) *events.User { return &batch[i].User }), messages, offsets, pastInbox, contested, overwrite, lower, mindTwins),
		Into: []any{&number, &what, &card}, Row: func() {
			switch met := &cards[number-1]; what {
			case "conflict":
				met.Partial = append(met.Partial, card.Bytes)
				fallthrough
			case "updated":
				met.Written = append(met.Written, card.Bytes)
			case "stale":
				met.Stale = append(met.Stale, card.Bytes)
			case "locked":
				locked[number-1] = true
			case "missed":
				missed = append(missed, card.Bytes)
			case "duplicate":
				duplicate[number-1] = true
			}
		},
	})
	if err := s.db.Run(ctx, append(queries, host.Query{SQL: anyConflictSQL, Frequent: true, AfterCommit: true, Into: []any{&conflicts}})...); err != nil {
		return nil, false, err
	}
	if err := s.markMissed(ctx, missed); err != nil {
		s.Log.Warn("deleted or unlinked cards could not be marked; if they come back they wait for the background pass", "error", postgres.Redact(err))
	}
	results := make([]sinks.Result, n)
	for i := range results {
		results[i] = sinks.Result{Outcome: sinks.NoMatch, Targets: &cards[i]}
		switch {
		case locked[i]:
			results[i].Outcome, results[i].Fault = sinks.Waiting, faultLocked
		case len(cards[i].Written) > 0:
			results[i].Outcome = sinks.Updated
		case duplicate[i]:
			results[i].Outcome = sinks.SkippedDuplicate
		case len(cards[i].Stale) > 0:
			results[i].Outcome = sinks.SkippedStale
		}
	}
	return results, conflicts, nil
}

// snapshotColumns returns n users as the arrays that a statement unnests.
func snapshotColumns(n int, user func(int) *events.User) []any {
	ids, versions := make([]pgtype.UUID, n), make([]int64, n)
	first, middle, last, phones := make([]string, n), make([]string, n), make([]string, n), make([]string, n)
	for i := range n {
		u := user(i)
		ids[i], versions[i], first[i], middle[i], last[i], phones[i] = postgres.ID(u.ID), u.Version, u.FirstName, u.MiddleName, u.LastName, u.Phone
	}
	return []any{ids, versions, first, middle, last, phones}
}

// settleBatch closes the conflicts that a committed batch has opened or freed.
// It runs after the commit so that, of two partitions that hand a number over
// at once, the later one sees both. What it fails to close, Sweep does.
func (s *Sink) settleBatch(ctx context.Context, results []sinks.Result) error {
	var written []uuid.UUID
	for _, r := range results {
		written = append(written, r.Targets.Written...)
	}
	involved, err := s.involved(ctx, written)
	if err != nil {
		return err
	}
	released, err := s.settle(ctx, involved)
	for _, r := range results {
		r.Targets.Partial = slices.DeleteFunc(r.Targets.Partial, func(card uuid.UUID) bool { return released[card] })
	}
	return err
}

// read runs a statement on the host's tables as one transaction, in one round trip.
func (s *Sink) read(ctx context.Context, sql *statements, query host.Query) error {
	return s.db.Run(ctx, host.Query{SQL: plannerSQL}, query, sql.guard)
}

// write is read for a statement that takes locks.
func (s *Sink) write(ctx context.Context, sql *statements, query host.Query) error {
	return s.db.Run(ctx, sql.asGuest(query)...)
}

// asGuest puts the queries under planner.sql and guest.sql, and before the check that no card was hidden from them.
func (sql *statements) asGuest(queries ...host.Query) []host.Query {
	return slices.Concat([]host.Query{{SQL: plannerSQL + ", " + guestSQL, Frequent: true}}, queries, []host.Query{sql.guard})
}

// cardsQuery is a statement that takes a list of cards and returns one.
func cardsQuery(sql string, cards []uuid.UUID, found *[]uuid.UUID) host.Query {
	var id pgtype.UUID
	*found = nil
	return host.Query{SQL: sql, Args: []any{postgres.IDs(cards)}, Into: []any{&id}, Row: func() { *found = append(*found, id.Bytes) }}
}
