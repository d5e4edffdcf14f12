package pipeline

// This file is what healing needs of a partition's owner. It decides nothing about what is right.

import (
	"cmp"
	"context"
	"slices"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// RequestCode marks a record of the redrive topic that names users to mend. It has the form of a dead letter.
const RequestCode = "MEND"

// Past these bounds requests and anomalies are left to the background pass.
const (
	maxRequests  = 256
	maxAnomalies = 20_000
)

// Anomaly is something in the stream that the producer's contract rules out, or that a perfect stream would not have.
type Anomaly uint8

// The anomalies.
const (
	// LateVersion is a Version no higher than the row's, in a new message at a later offset.
	LateVersion Anomaly = iota + 1
	// LateErasure is a null value at an offset before the row's.
	LateErasure
	// SinkAhead is a new snapshot that the sink's own version guard has stopped.
	SinkAhead
	// Arrival and ErasedArrival are a user's first record in a partition of a topic that has grown, with signs of earlier ones elsewhere.
	Arrival
	ErasedArrival
)

// mending is what waits for the healer.
type mending struct {
	// requests hold the redrive topic's commit until they are answered; the first taken of them are in the healer's hands.
	requests  []Record
	taken     int
	anomalies map[uuid.UUID]Anomaly
}

func (m *mending) request(record Record) {
	if len(m.requests) < maxRequests {
		record.Record = events.Record{Value: slices.Clone(record.Value)}
		m.requests = append(m.requests, record)
	}
}

func (m *mending) firstOffset(input Input, otherwise int64) int64 {
	if input == Redrive && len(m.requests) > 0 {
		return min(otherwise, m.requests[0].Offset)
	}
	return otherwise
}

func (m *mending) note(user uuid.UUID, anomaly Anomaly) {
	if m.anomalies == nil {
		m.anomalies = map[uuid.UUID]Anomaly{}
	}
	if len(m.anomalies) < maxAnomalies {
		m.anomalies[user] = anomaly
	}
}

// anomalyOf looks at a record of the source topic, its user's row from before it, and what became of it.
func (p *Pipeline) anomalyOf(d *decoded, before *tables.Row, skipped sinks.Outcome) Anomaly {
	erasure, version := d.event.Kind == events.Tombstone, d.event.User.Version
	switch {
	case d.Input != Source || d.Offset < before.Floor:
	case !before.Exists() && p.Grown && erasure:
		return ErasedArrival
	case !before.Exists() && p.Grown && version > 1:
		return Arrival
	case skipped != sinks.SkippedStale:
	case erasure:
		return LateErasure
	case d.Offset > before.Offset && (version < before.Version || before.Deleted):
		return LateVersion
	}
	return 0
}

func (p *Pipeline) noteResults(b *batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = b.commit[Source]
	for i, c := range b.changes {
		if b.results[i].Outcome == sinks.SkippedStale && !c.Intent.Has(sinks.Reread) {
			p.mending.note(c.User.ID, SinkAhead)
		}
	}
}

// Anomalies returns those that have been met since the last call.
func (p *Pipeline) Anomalies() (met map[uuid.UUID]Anomaly) {
	p.mu.Lock()
	defer p.mu.Unlock()
	met, p.mending.anomalies = p.mending.anomalies, nil
	return met
}

// Requests returns the values of those that have come since the last Answer.
func (p *Pipeline) Requests() (values [][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, record := range p.mending.requests {
		values = append(values, record.Value)
	}
	p.mending.taken = len(values)
	return values
}

// Answer lets the commit pass the requests that were last returned, which is how their sender knows.
func (p *Pipeline) Answer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := &p.mending; m.taken > 0 {
		m.requests, m.taken, p.pace.unflushed = slices.Delete(m.requests, 0, m.taken), 0, true
		signal(p.wake)
	}
}

// Finished returns the offset of the source topic before which every record is finished or waits, or -1.
func (p *Pipeline) Finished() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.finished
}

// Rows returns the rows of those users who have one, apart from any whose change is still to be written.
func (p *Pipeline) Rows(users []uuid.UUID) (map[uuid.UUID]tables.Row, error) {
	rows := map[uuid.UUID]tables.Row{}
	for _, user := range users {
		row, err := p.settledRow(user)
		if err != nil {
			return nil, err
		}
		if row.Exists() {
			rows[user] = row
		}
	}
	return rows, nil
}

func (p *Pipeline) settledRow(user uuid.UUID) (tables.Row, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	row, err := p.Table.Get(user)
	if err != nil || p.isQueued(user, &row) {
		return tables.Row{}, err
	}
	return row, nil
}

func (p *Pipeline) isQueued(user uuid.UUID, row *tables.Row) bool {
	return p.queues[Source].find(key{user, row.Offset}) != nil || slices.ContainsFunc(p.queues[Redrive].entries, func(e entry) bool { return e.user == user })
}

// Snapshots reads the rows' own records again, and returns the users as those have them.
// It leaves out a user whose record the topic no longer has at that place.
func (p *Pipeline) Snapshots(ctx context.Context, rows map[uuid.UUID]tables.Row) (map[uuid.UUID]events.User, error) {
	var keys []key
	end := p.Position(Source)
	for user, row := range rows {
		if 0 <= row.Offset && row.Offset < end {
			keys = append(keys, key{user, row.Offset})
		}
	}
	slices.SortFunc(keys, func(a, b key) int { return cmp.Compare(a.offset, b.offset) })
	users := map[uuid.UUID]events.User{}
	return users, p.reread(ctx, Source, keys, len(keys), func(at key, d *decoded) error {
		if d != nil && d.screened.Outcome == sinks.Pending && d.change.User.ID == at.user && d.change.User.Version == rows[at.user].Version {
			users[at.user] = d.detach().User
		}
		return nil
	})
}

// Correction is what healing wants done for a user, provided that the row is still Before.
type Correction struct {
	User          uuid.UUID
	Before, After tables.Row
	// Change is nil where only the row is wrong.
	Change *sinks.Change
}

// Mend makes one attempt at the corrections, between two flushes, so that no event's write can cross
// theirs. It returns the results of those that it tried: the others' users have had an event since.
func (p *Pipeline) Mend(ctx context.Context, corrections []Correction) (results map[uuid.UUID]sinks.Result, err error) {
	err = p.between(ctx, func() (err error) {
		results, err = p.Correct(ctx, corrections)
		return err
	})
	return results, err
}

// Correct is Mend for a caller who has the pipeline to itself, between two calls of Flush that succeed.
func (p *Pipeline) Correct(ctx context.Context, corrections []Correction) (map[uuid.UUID]sinks.Result, error) {
	var (
		changes  []*sinks.Change
		rowsOnly []uuid.UUID
	)
	for _, c := range corrections {
		switch holds, err := p.replaceRow(c); {
		case err != nil:
			return nil, err
		case holds && c.Change != nil:
			changes = append(changes, c.Change)
		case holds:
			rowsOnly = append(rowsOnly, c.User)
		}
	}
	if err := p.publishRows(ctx); err != nil {
		return nil, err
	}
	results, err := sinks.DeliverAll(ctx, p.Sink, p.Limits.Batch, changes)
	for _, user := range rowsOnly {
		results[user] = sinks.Result{Outcome: sinks.NoMatch}
	}
	return results, err
}

func (p *Pipeline) replaceRow(c Correction) (holds bool, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	row, err := p.Table.Get(c.User)
	if holds = err == nil && row.Equal(&c.Before) && !p.isQueued(c.User, &row); holds && !row.Equal(&c.After) {
		p.Table.Put(c.User, c.After)
		if p.waiting.users[c.User] != nil && (c.After.Version != row.Version || c.After.Deleted != row.Deleted) {
			p.waiting.end(c.User)
			p.waiting.tally()
			p.pace.unflushed = true
		}
	}
	return holds, err
}

// ForgetOffsets publishes every row anew without its offset, for a source topic that has been recreated. Call it before Accept and Run.
func (p *Pipeline) ForgetOffsets(ctx context.Context) error {
	const pageSize = 2000
	for after := uuid.Nil(); ; {
		users, err := p.Table.Users(after, pageSize)
		if err != nil || len(users) == 0 {
			return err
		}
		for _, after = range users {
			row, err := p.Table.Get(after)
			if err != nil {
				return err
			}
			row.ForgetOffset()
			p.Table.Put(after, row)
		}
		if err := p.publishRows(ctx); err != nil {
			return err
		}
	}
}
