package pipeline

import (
	"cmp"
	"context"
	"time"

	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// In a long catch-up a pipeline reads far ahead, so that each user's newest record drops the others
// unwritten. Once one record in repeatsToWait has been its user's second, the sink waits for the reading:
// until the records stop for readGap it gets only a sliver of a batch, when the rows must be published or after longestRead.
const (
	repeatsToWait = 100
	// Until then it reads only this part of the way ahead.
	scouting    = 4
	readGap     = 250 * time.Millisecond
	longestRead = 5 * time.Second
	sliver      = 50
)

// Limits bound a pipeline's memory, in changes.
type Limits struct {
	// Batch go to the sink at once, and Buffer more wait in memory.
	Batch, Buffer int
	// Backlog may wait in all while it catches up.
	Backlog int
}

// pace is what decides when to read and when to flush. Nothing in it bears on what is written or committed.
type pace struct {
	// unflushed is set from the first record after a batch was taken.
	unflushed, catchingUp bool
	// long is set for a catch-up that began with far more records than the buffer holds.
	long              bool
	accepted, flushed time.Time
	// This catch-up began at offset from, and has queued so many changes, of which repeats followed another of their user's.
	from, changes, repeats int64
	// oldest is when the first unfinished change was produced, as far as that is known.
	oldest time.Time
}

// Pause is an outage as one partition meets it.
type Pause struct {
	Cause   string    `json:"cause"`
	Since   time.Time `json:"since"`
	RetryAt time.Time `json:"retryAt"`
}

func (p *Pause) Error() string { return p.Cause }

// Paused returns the outage that the pipeline waits out, or nil.
func (p *Pipeline) Paused() *Pause {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.paused()
}

func (p *Pipeline) paused() *Pause { return cmp.Or(p.pause.Load(), p.waiting.outage) }

// Oldest returns when the first unfinished change was produced, or the zero time.
func (p *Pipeline) Oldest() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pace.oldest
}

// Position returns the offset of the input's next record, or -1 before the first Skip.
func (p *Pipeline) Position(input Input) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.next[input]
}

// Skip says that the input has no record for Accept before the offset, beyond those that it has had.
func (p *Pipeline) Skip(input Input, offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset > p.next[input] {
		p.next[input], p.pace.unflushed = offset, true
		signal(p.wake)
	}
}

// HasRoom reports whether Accept would go on at once.
func (p *Pipeline) HasRoom() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hasRoom()
}

func (p *Pipeline) hasRoom() bool {
	switch {
	case p.letters.full() || p.Table.Full():
		return false
	case p.paused() != nil:
	case p.pace.repeating():
		return p.queued() < p.Limits.Backlog
	case p.pace.catchingUp && p.pace.long:
		return p.queued() < max(p.Limits.Buffer, p.Limits.Backlog/scouting)
	}
	return p.queued() < p.Limits.Buffer
}

func (p *Pipeline) queued() int { return p.queues[Source].len() + p.queues[Redrive].len() }

func (p *Pipeline) awaitRoom(ctx context.Context) error {
	for ctx.Err() == nil && !p.HasRoom() {
		signal(p.wake)
		select {
		case <-p.room:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// awaitDue returns when there is a full batch, no room, or a waiting user to try. Less waits for
// the next round, which all partitions start together so that they share a write.
func (p *Pipeline) awaitDue(ctx context.Context) error {
	select {
	case job := <-p.jobs: // one gets its turn in a backlog too
		job()
	default:
	}
	for inRound := false; ctx.Err() == nil; {
		p.mu.Lock()
		now, pace, queued, blocked := time.Now(), p.pace, p.queued(), !p.hasRoom()
		if p.freshRoom() == 0 {
			queued, blocked = 0, false // until a waiting user is due
		}
		p.mu.Unlock()
		reading := pace.reading(now) && now.Sub(pace.flushed) < longestRead
		var round, retry <-chan time.Time
		if !p.waiting.next.IsZero() {
			retry = time.After(p.waiting.next.Sub(now))
		}
		switch {
		case blocked || !reading && (inRound || queued >= p.Limits.Batch):
			return nil
		case pace.unflushed || queued > 0:
			round = time.After(now.Truncate(p.Rules.Batching.Pace).Add(p.Rules.Batching.Pace).Sub(now))
		}
		select {
		case <-round:
			inRound = true
		case <-retry:
			return nil
		case <-p.wake:
		case job := <-p.jobs:
			job()
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// between has Run do a job between two flushes.
func (p *Pipeline) between(ctx context.Context, job func() error) error {
	done := make(chan error, 1)
	select {
	case p.jobs <- func() { done <- job() }:
		return <-done
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Pipeline) noteAccepted(record *Record, unread int64, now time.Time) {
	pace := &p.pace
	if !pace.unflushed {
		signal(p.wake)
	}
	if pace.unflushed = true; record.Input != Source {
		return
	}
	if !pace.catchingUp {
		pace.from, pace.changes, pace.repeats, pace.long = record.Offset, 0, 0, unread > 2*int64(p.Limits.Buffer)
	}
	// The last offsets can be transaction markers, which never come.
	batch := int64(p.Limits.Batch)
	pace.accepted, pace.catchingUp = now, unread > 4*batch || pace.catchingUp && unread > batch/10
}

// repeating reports whether changes that wait are likely to be dropped.
func (p *pace) repeating() bool { return p.catchingUp && p.repeats*repeatsToWait > p.changes }

func (p *pace) reading(now time.Time) bool { return p.repeating() && now.Sub(p.accepted) < readGap }

// freshRoom is how many queued changes the next batch may take.
func (p *Pipeline) freshRoom() int {
	switch {
	case p.waiting.unlettered >= waitingBatches*p.Limits.Batch:
		return 0
	case p.pace.reading(time.Now()) && p.queued() < p.Limits.Backlog:
		return p.Limits.Batch/sliver + 1
	}
	return p.Limits.Batch
}

// noteQueued takes a change, and its user's row from before it.
func (p *pace) noteQueued(c *sinks.Change, before *tables.Row) {
	if p.changes++; before.Exists() && p.from <= before.Offset && before.Offset < c.SourceOffset {
		p.repeats++
	}
	if p.oldest.IsZero() {
		p.oldest = c.CreatedAt
	}
}

func (p *Pipeline) noteTaken(b *batch) {
	if p.pace.unflushed = false; len(b.changes) > 0 {
		p.pace.oldest = b.changes[0].CreatedAt
	}
	signal(p.room)
}

func (p *Pipeline) noteFlushed(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pace.flushed = now
	if _, c := p.queues[Source].front(); c != nil {
		p.pace.oldest = c.CreatedAt
	} else if p.queued() == 0 {
		p.pace.oldest = time.Time{}
	}
}

func (p *Pipeline) notePaused(cause error, wait time.Duration) {
	since := time.Now()
	if earlier := p.pause.Load(); earlier != nil {
		since = earlier.Since
	}
	p.pause.Store(&Pause{Cause: cause.Error(), Since: since, RetryAt: time.Now().Add(wait)})
	p.Recorder.Paused(p.Partition, cause, wait)
}

func (p *Pipeline) noteResumed() {
	if p.pause.Swap(nil) != nil {
		p.Recorder.Log.Info("partition resumed", "partition", p.Partition)
		signal(p.room)
	}
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
