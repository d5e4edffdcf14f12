// Package pipeline takes one partition's records to a sink. An event's whole way is in this file:
//
//	Accept: decode, judge against the user's row, and queue the change or a dead letter
//	Flush:  publish the rows, write a batch, post the letters, commit
//
// A change that the sink cannot take now steps aside, in waiting.go, and joins a later batch.
// It knows Kafka only through Log, and calls nothing above itself.
package pipeline

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// Log is the partition in Kafka. Each call blocks until what it writes is durable.
type Log interface {
	// Fetch returns some of an input's records from an offset on; those after last are not wanted.
	// There are no others before next, which is above the offset.
	Fetch(ctx context.Context, input Input, offset, last int64) (records []Record, next int64, err error)
	// AppendRows appends to the table topic, and returns the rows' offsets.
	AppendRows(ctx context.Context, rows []Record) ([]int64, error)
	AppendLetters(ctx context.Context, letters []sinks.Letter) error
	// CloseLetters takes the letters of those records off the list.
	CloseLetters(ctx context.Context, origins []sinks.Origin) error
	// Commit says that every record of the input before the offset is finished.
	Commit(input Input, offset int64)
}

// Config is what a Pipeline works with.
type Config struct {
	// Topics are the inputs' names.
	Topics    [inputs]string
	Partition int32
	// Grown is set if the source topic has gained partitions, so that a user can have a row in two.
	Grown   bool
	Decoder *events.Rules
	Rules   *Rules
	Log     Log
	Table   *tables.Store
	// Sink leaves a change that it refuses Waiting, as a sinks.Splitter does.
	Sink     sinks.Sink
	Recorder *telemetry.Recorder
	Limits   Limits
	Backoff  sinks.Backoff
}

// Pipeline is one owned partition. One goroutine calls Accept while another calls Run.
type Pipeline struct {
	Config
	// wake tells Run that there is work, and room tells Accept that some has left.
	wake, room chan struct{}
	// jobs are run between two flushes.
	jobs  chan func()
	pause atomic.Pointer[Pause]

	// mu guards the fields below, and makes a row change together with the queue. No call to Log or Sink holds it.
	mu      sync.Mutex
	queues  [inputs]queue
	letters letters
	// next is the offset after each input's last accepted record, or -1.
	next [inputs]int64
	// finished is the source offset that would be committed if nobody waited.
	finished int64
	waiting  waiting
	pace     pace
	mending  mending

	accepting decoded // Accept's own, kept here to spare an allocation
	// These are Flush's own, from one attempt to the next.
	flushing   *batch
	publishing []tables.Entry
}

// New returns a pipeline on a table that has been recovered.
func New(c Config) *Pipeline {
	return &Pipeline{
		Config: c, wake: make(chan struct{}, 1), room: make(chan struct{}, 1), jobs: make(chan func()), finished: -1,
		queues: [...]queue{newQueue(), newQueue()}, next: [...]int64{-1, -1}, waiting: waiting{users: map[uuid.UUID]*waiter{}},
		pace: pace{unflushed: true, flushed: time.Now()},
	}
}

// Accept takes a record as far as the queue, once there is room. unread is how many records
// follow it. After an error neither this record nor a later one may be accepted.
func (p *Pipeline) Accept(ctx context.Context, record Record, unread int64) error {
	if err := p.awaitRoom(ctx); err != nil {
		return err
	}
	d := &p.accepting
	p.decode(record, d)
	if d.control == "" {
		p.Recorder.Consumed(&d.change, &d.event, d.screened.Outcome)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteAccepted(&record, unread, d.change.Received)
	switch {
	case d.control == ClosedCode:
	case d.control == RequestCode:
		p.mending.request(record)
	case d.screened.Outcome == sinks.Pending:
		for user := range d.users {
			if err := p.judge(d, user); err != nil {
				return err
			}
		}
	case d.screened.Outcome == sinks.Failed:
		p.letters.add(p.letter(d, d.screened.Fault))
		fallthrough
	default:
		p.Recorder.Finished(&d.change, &d.screened, d.change.Received)
	}
	p.next[record.Input] = record.Offset + 1
	return nil
}

// judge decides the event against the user's row, and queues the change in place of the user's unwritten one.
func (p *Pipeline) judge(d *decoded, user uuid.UUID) error {
	before, err := p.Table.Get(user)
	if err != nil {
		return err
	}
	d.row, d.event.User.ID, d.change.User.ID = before, user, user
	decision := p.Rules.Decide(&d.event, Place{Offset: d.origin.Offset, Redriven: d.Input == Redrive}, &d.row)
	if anomaly := p.anomalyOf(d, &before, decision.Skipped); anomaly != 0 {
		p.mending.note(user, anomaly)
	}
	if decision.Skipped != sinks.Pending {
		p.Recorder.Finished(&d.change, &sinks.Result{Outcome: decision.Skipped}, d.change.Received)
		return nil
	}
	intent := decision.Intent | d.change.Intent
	p.noteDroppable(d.origin.Offset, intent)
	if decision.SaveRow {
		p.Table.Put(user, d.row)
		if earlier, dropped, ok := p.queues[Source].drop(key{user, before.Offset}); ok {
			intent = intent.After(earlier)
			if dropped == nil {
				dropped = &sinks.Change{User: events.User{ID: user, Version: before.Version}, Partition: p.Partition, SourceOffset: before.Offset, Received: d.change.Received}
			}
			p.Recorder.Finished(dropped, &sinks.Result{Outcome: sinks.Superseded}, d.change.Received)
		}
	}
	// Past the buffer, or if the change will probably be dropped, only its place is kept, and Flush reads the record again.
	var kept *sinks.Change
	if p.queued() < p.Limits.Buffer && !p.pace.repeating() {
		kept = d.detach()
	} else {
		p.Recorder.SetAside(&d.change)
	}
	p.queues[d.Input].push(key{user, d.Offset}, intent, kept)
	p.pace.noteQueued(&d.change, &before)
	return nil
}

// batch is the work of one Flush.
type batch struct {
	changes []*sinks.Change
	// places are where each change's record was read, and results what has become of it.
	places  []place
	results []sinks.Result
	letters []sinks.Letter
	// commit is the offset of each input before which all is finished once this batch is.
	commit [inputs]int64
	// from is the offset from which its users' records may have been dropped unwritten.
	from int64
	// sorted is set once its results have been through sortOut.
	sorted bool
}

// Flush makes one attempt to finish the oldest work. After an error the next call goes on with the same batch.
func (p *Pipeline) Flush(ctx context.Context) (err error) {
	if p.flushing == nil {
		if err := p.refill(ctx); err != nil {
			return err
		}
		if p.flushing, err = p.take(); err != nil {
			return err
		}
	}
	b := p.flushing
	// All changed rows go first, and not only the batch's: the commit passes
	// dropped records, and after a crash only their users' rows tell of them.
	if err := p.publishRows(ctx); err != nil {
		return err
	}
	if err := sinks.Deliver(ctx, p.Sink, b.changes, b.results); err != nil {
		return err
	}
	if !b.sorted {
		p.sortOut(b)
	}
	if err := p.postLetters(ctx, b); err != nil {
		return err
	}
	for input, offset := range b.commit {
		if offset = min(offset, p.waiting.first[input]); offset >= 0 {
			p.Log.Commit(Input(input), offset)
		}
	}
	now := time.Now()
	for i, c := range b.changes {
		if b.results[i].Outcome != sinks.Waiting {
			p.Recorder.Finished(c, &b.results[i], now)
		}
	}
	p.flushing = nil
	p.noteResults(b)
	p.noteFlushed(now)
	return nil
}

// refill reads again the records of those of the next batch's changes that are not in memory.
func (p *Pipeline) refill(ctx context.Context) error {
	for input := range inputs {
		p.mu.Lock()
		needed, wanted := p.queues[input].unbuffered(p.freshRoom())
		p.mu.Unlock()
		err := p.reread(ctx, input, wanted, needed, func(at key, d *decoded) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			if d != nil {
				d.change.User.ID = at.user
				p.queues[input].fill(at, d.detach())
			} else if _, _, waits := p.queues[input].drop(at); waits {
				return p.doubt(at.user) // retention or compaction has taken the record
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) doubt(user uuid.UUID) error {
	row, err := p.Table.Get(user)
	if err == nil {
		row.Doubt()
		p.Table.Put(user, row)
	}
	return err
}

// take moves the waiting changes that are due, the oldest queued ones and all letters into a batch.
// Redriven changes go first, since the user's next event was judged as if they had been written.
func (p *Pipeline) take() (*batch, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b, users := &batch{from: p.waiting.droppable}, map[uuid.UUID]int{}
	add := func(c *sinks.Change, at place) {
		users[at.user], b.changes, b.places = len(b.changes), append(b.changes, c), append(b.places, at)
	}
	for _, w := range p.waiting.due(time.Now(), p.Limits.Batch) {
		add(w.change, w.place)
	}
	limit := len(b.changes) + p.freshRoom()
	for _, input := range [...]Input{Redrive, Source} {
		q := &p.queues[input]
		for len(b.changes) < limit && (input == Redrive || p.queues[Redrive].len() == 0) {
			at, c := q.front()
			if c == nil {
				break
			}
			if err := p.locate(c); err != nil {
				return nil, err
			}
			q.pop()
			_, repeated := users[at.user]
			if w := p.waiting.users[at.user]; w != nil && !repeated {
				add(w.change, w.place)
			} else if !repeated {
				add(c, place{input, at})
				continue
			}
			p.merge(b, users[at.user], c, place{input, at})
		}
		b.commit[input] = p.mending.firstOffset(input, min(p.next[input], q.firstOffset()))
	}
	b.results, b.letters = make([]sinks.Result, len(b.changes)), p.letters.take()
	p.noteTaken(b)
	return b, nil
}

func (p *Pipeline) locate(c *sinks.Change) error {
	if !c.Intent.Has(sinks.Moved) {
		return nil
	}
	row, err := p.Table.Get(c.User.ID)
	p.Rules.Locate(c, &row)
	return err
}

// merge leaves in the batch one of a user's two changes. Of two with one Version
// the first wins, as it would in the sink, unless it has become a dead letter.
func (p *Pipeline) merge(b *batch, i int, later *sinks.Change, at place) {
	dropped, isLetter := later, p.waiting.isLetter(b.changes[i])
	if isLetter || (later.Intent | b.changes[i].Intent).Has(sinks.Erase) || later.User.Version > b.changes[i].User.Version {
		dropped, b.changes[i], b.places[i], later.Held = b.changes[i], later, at, b.changes[i].Held
	}
	kept := b.changes[i]
	if kept.Intent = kept.Intent.After(dropped.Intent); kept.Former == nil {
		kept.Former = dropped.Former
	}
	if !isLetter {
		p.Recorder.Finished(dropped, &sinks.Result{Outcome: sinks.Superseded}, time.Now())
	}
}

// publishRows appends every changed row to the table topic, after any whose last attempt failed.
func (p *Pipeline) publishRows(ctx context.Context) error {
	const rowsAtOnce = 2000
	p.publishing = append(p.publishing, p.Table.Changed()...)
	offsets := make([]int64, 0, len(p.publishing))
	for entries := range slices.Chunk(p.publishing, rowsAtOnce) {
		records := make([]Record, len(entries))
		for i, entry := range entries {
			// A row goes to the partition of its user's events, whatever partitioner the producer has.
			records[i] = Record{Record: events.Record{Key: []byte(entry.User.String()), Value: entry.Row}, Partition: p.Partition}
		}
		appended, err := p.Log.AppendRows(ctx, records)
		if err != nil {
			return err
		}
		offsets = append(offsets, appended...)
	}
	err := p.Table.Published(p.publishing, offsets)
	p.publishing = nil
	signal(p.room)
	return err
}

// postLetters posts the batch's letters, and one for each user whom the sink has been shown to refuse. It closes those that are out of date.
func (p *Pipeline) postLetters(ctx context.Context, b *batch) error {
	refused, err := p.fallBack(ctx, p.waiting.refused(time.Now(), p.Limits.Batch))
	out := letters{waiting: slices.Clip(b.letters)}
	for i, result := range b.results {
		if err == nil && result.Outcome == sinks.Failed {
			err = p.addLetter(ctx, &out, b.changes[i], b.places[i], result.Fault)
		}
	}
	for _, w := range refused {
		if err == nil {
			err = p.addLetter(ctx, &out, w.change, w.place, w.fault)
		}
	}
	if err == nil {
		err = p.post(ctx, out.take())
	}
	if err != nil {
		return err
	}
	p.noteLettered(refused)
	p.closeLetters(ctx)
	return nil
}

// Run flushes whenever that is due, until ctx ends. It waits out every failure: what is unfinished is not committed.
func (p *Pipeline) Run(ctx context.Context) {
	for p.awaitDue(ctx) == nil && p.Backoff.Retry(ctx, func() error { return p.Flush(ctx) }, p.notePaused) == nil {
		p.noteResumed()
	}
}
