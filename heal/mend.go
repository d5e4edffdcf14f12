package heal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

// Cause says who has named a user.
type Cause string

// The causes.
const (
	NewLink         Cause = "link"
	LateVersion     Cause = "late-version"
	LateErasure     Cause = "late-erasure"
	SinkAhead       Cause = "sink-ahead"
	SecondPartition Cause = "second-partition"
	ErasedElsewhere Cause = "erased-elsewhere"
	UncertainWrite  Cause = "uncertain-write"
	Pass            Cause = "pass"
	Command         Cause = "command"
)

// Causes lists them.
var Causes = []Cause{NewLink, LateVersion, LateErasure, SinkAhead, SecondPartition, ErasedElsewhere, UncertainWrite, Pass, Command}

// Request names users to be mended.
type Request struct {
	Cause Cause
	Users []uuid.UUID
	// Overwrite also undoes edits that left the version as it was.
	Overwrite bool
	// Confirmed says that the source has been found fit to overrule the stream.
	Confirmed bool
}

// joins reports whether another request asks the same, and the two are few enough to be mended within retryLife.
func (r Request) joins(other Request) bool {
	return r.Cause == other.Cause && r.Overwrite == other.Overwrite && r.Confirmed == other.Confirmed && len(r.Users)+len(other.Users) <= mostJoined
}

// mostJoined leaves each of six partitions about a chunk.
const mostJoined = 6 * chunkSize

// mender is the one way to mend a user. There are two witnesses to what a user should be: the stream,
// as the table row records it, and the source. Where they agree, or the source is further on, the
// projection is made to follow. Where the source would take something back, that needs a Confirmed request.
type mender struct {
	projection Projection
	// source is nil on a replica that has no route to it. The row's own record then stands in for it.
	source *identity.Users
	// owner is nil for users whom no running replica has a row for.
	owner *pipeline.Pipeline
}

// outcome sorts the users of a request. Those who were right, or whose event is on its way, are left out.
type outcome struct {
	mended []uuid.UUID
	// overruled are those of them whose row was set back.
	overruled []uuid.UUID
	// disputed wait for a Confirmed request, and blocked for a lock or for the engine to forget a delete.
	disputed, blocked []uuid.UUID
	// failed counts those whom the sink refuses, or whose record the topic no longer has.
	failed int
	// fault is the last reason that the sink gave for not taking a user.
	fault *events.Fault
}

func (m mender) mend(ctx context.Context, r Request) (o outcome, err error) {
	const rounds = 4
	if m.owner != nil && len(r.Users) > chunkSize {
		// Each chunk costs a refresh, so it should be full of the owner's users.
		own, err := m.owner.Rows(r.Users)
		if err != nil {
			return o, err
		}
		r.Users = slices.Collect(maps.Keys(own))
	}
	for users := range slices.Chunk(r.Users, chunkSize) {
		for round := 0; len(users) > 0 && round < rounds && err == nil; round++ {
			users, err = m.mendChunk(ctx, r, users, &o)
		}
	}
	return o, err
}

// mendChunk returns the users who must be looked at again.
func (m mender) mendChunk(ctx context.Context, r Request, users []uuid.UUID, o *outcome) (again []uuid.UUID, err error) {
	var rows map[uuid.UUID]tables.Row
	if m.owner != nil {
		if rows, err = m.rows(ctx, r, users); err != nil || len(rows) == 0 {
			return nil, err
		}
		users = slices.Collect(maps.Keys(rows))
	}
	if err := m.projection.refresh(ctx); err != nil {
		return nil, err
	}
	// The source is read after the projection, so that the projection cannot seem ahead of it.
	judge, err := m.projection.read(ctx, users)
	if err != nil {
		return nil, err
	}
	truths, err := m.truths(ctx, r, users, rows, judge, o)
	if err != nil {
		return nil, err
	}
	unplaced, err := m.unplaced(ctx, truths, rows)
	if err != nil {
		return nil, err
	}
	var corrections []pipeline.Correction
	for id, u := range truths {
		switch c, disputed := m.correct(r, &u, rows[id], unplaced[id], judge); {
		case disputed && !r.Confirmed:
			o.disputed = append(o.disputed, id)
		case c.Change != nil || !c.After.Equal(&c.Before):
			corrections = append(corrections, c)
		}
	}
	if len(corrections) == 0 {
		return nil, nil
	}

	results, err := m.write(ctx, corrections)
	blocked := errors.Is(err, elastic.ErrDeleteMarker)
	for _, c := range corrections {
		result, tried := results[c.User]
		if tried && c.After.Resets > c.Before.Resets {
			o.overruled = append(o.overruled, c.User)
		}
		o.fault = cmp.Or(result.Fault, o.fault)
		switch {
		case !tried:
		case result.Outcome == sinks.Waiting && result.Fault.Cause == events.CauseLocked:
			o.blocked = append(o.blocked, c.User)
		case result.Outcome == sinks.Failed || result.Outcome == sinks.Waiting:
			o.failed++
		case result.Outcome != sinks.Pending:
			o.mended = append(o.mended, c.User)
		case blocked:
			o.blocked = append(o.blocked, c.User)
		}
	}
	if err != nil && !blocked {
		return nil, err
	}
	if m.owner != nil {
		return nil, nil
	}
	// A write from outside the stream can land after the stream has moved its user on.
	now, err := m.source.ByID(ctx, users)
	for _, c := range corrections {
		if now[c.User].Version != truths[c.User].Version {
			again = append(again, c.User)
		}
	}
	return again, err
}

// rows returns the owner's. A late record is usually just that, so it costs no look at the projection unless the source differs from the row.
func (m mender) rows(ctx context.Context, r Request, users []uuid.UUID) (map[uuid.UUID]tables.Row, error) {
	rows, err := m.owner.Rows(users)
	if err != nil || len(rows) == 0 || r.Confirmed || r.Cause != LateVersion && r.Cause != LateErasure {
		return rows, err
	}
	truths, err := m.source.ByID(ctx, users)
	maps.DeleteFunc(rows, func(id uuid.UUID, row tables.Row) bool {
		u, exists := truths[id]
		return exists && u.Version == row.Version && !row.Deleted || !exists && row.Deleted
	})
	return rows, err
}

// truths returns what the users should be, with Version 0 for one whom the source lacks. It leaves out those of whom nothing can be said.
func (m mender) truths(ctx context.Context, r Request, users []uuid.UUID, rows map[uuid.UUID]tables.Row, judge judge, o *outcome) (map[uuid.UUID]events.User, error) {
	if m.owner != nil && (m.source == nil || r.Cause == NewLink) {
		behind := maps.Clone(rows)
		maps.DeleteFunc(behind, func(id uuid.UUID, row tables.Row) bool { return !differsFromRow(judge, id, row) })
		truths, err := m.owner.Snapshots(ctx, behind)
		o.failed += len(behind) - len(truths)
		return truths, err
	}
	truths, err := m.source.ByID(ctx, users)
	if err != nil {
		return nil, err
	}
	for _, id := range users {
		if _, exists := truths[id]; exists && truths[id].Version < 1 {
			delete(truths, id)
		} else if !exists && m.projection.erases() && r.Cause != LateVersion && r.Cause != SinkAhead && r.Cause != SecondPartition {
			truths[id] = events.User{ID: id}
		}
	}
	return truths, nil
}

// unplaced returns the users whose row keeps a routing that neither the source nor the row's own
// record has. A producer that leaves out its nulls says in that way that they have left.
func (m mender) unplaced(ctx context.Context, truths map[uuid.UUID]events.User, rows map[uuid.UUID]tables.Row) (map[uuid.UUID]bool, error) {
	doubtful := maps.Clone(rows)
	maps.DeleteFunc(doubtful, func(id uuid.UUID, row tables.Row) bool {
		return row.Routing == uuid.Nil() || truths[id].Version != row.Version || truths[id].CompanyID != uuid.Nil()
	})
	if len(doubtful) == 0 {
		return nil, nil
	}
	streamed, err := m.owner.Snapshots(ctx, doubtful)
	unplaced := map[uuid.UUID]bool{}
	for id, u := range streamed {
		unplaced[id] = u.CompanyID == uuid.Nil()
	}
	return unplaced, err
}

// differsFromRow compares all that a row knows, which is the version.
func differsFromRow(judge judge, id uuid.UUID, row tables.Row) bool {
	findings := judge(&events.User{ID: id, Version: row.Version, FirstName: "?", Phone: "?"})
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.IsDrift() && !f.edit })
}

// correct returns what would make the row and the projection follow u, and whether that rests on the source's word against the stream's.
func (m mender) correct(r Request, u *events.User, row tables.Row, unplaced bool, judge judge) (c pipeline.Correction, disputed bool) {
	c = pipeline.Correction{User: u.ID, Before: row, After: row}
	findings := drift(m.projection, judge(u), r.Overwrite, m.source)
	routing, writable := m.projection.place(u)
	// agree is set where the stream's word is known, and is the source's.
	var agree bool
	if m.owner != nil {
		agree = u.Version == 0 && row.Deleted || u.Version == row.Version && !row.Deleted && (routing == row.Routing || unplaced)
		further := u.Version > row.Version && row.Version > 0
		if disputed = !agree && !further; disputed || further && writable {
			c.After.Overrule(u.Version, routing, m.owner.Position(pipeline.Source))
		}
	}
	if len(findings) == 0 {
		return c, disputed && (u.Version > 0 || r.Cause != ErasedElsewhere)
	}

	c.Change = &sinks.Change{User: *u, Intent: sinks.Reread, Former: c.After.Former, Received: time.Now()}
	if r.Overwrite {
		c.Change.Intent |= sinks.Overwrite
	}
	if u.Version == 0 {
		c.Change.Intent, c.Change.User.Version, disputed = sinks.Erase, row.Version, !agree && r.Cause != ErasedElsewhere
	}
	for _, f := range findings {
		switch {
		case f.Kind == Ahead:
			// The user's newer row may be in another partition. With no source, only a card of unknown origin can be ahead of a lone row.
			proven := agree && !m.owner.Grown && (m.source != nil && r.Cause != NewLink || f.unrecorded)
			c.Change.Intent, disputed = c.Change.Intent|sinks.Lower|sinks.Unsure, disputed || !proven
		case f.edit:
			disputed = disputed || !r.Overwrite
		case f.Kind != Missing && f.Kind != Stale:
			c.Change.Intent |= sinks.Unsure
		}
	}
	if !writable {
		c.Change = nil
	}
	return c, disputed
}

func (m mender) write(ctx context.Context, corrections []pipeline.Correction) (map[uuid.UUID]sinks.Result, error) {
	if m.owner != nil {
		return m.owner.Mend(ctx, corrections)
	}
	changes := make([]*sinks.Change, len(corrections))
	for i, c := range corrections {
		changes[i] = c.Change
	}
	sink, batching := m.projection.sink()
	return sinks.DeliverAll(ctx, sinks.Split(sink, batching), batching.Size, changes)
}
