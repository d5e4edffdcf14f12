package sinks

import (
	"context"
	"errors"
	"sync"
	"time"
	"uuid"

	"golang.org/x/sync/errgroup"
)

// linger is how long a change may wait for a newer one of the same user while
// more records are unread than the queue could hold. Otherwise nothing waits.
const linger = 8 * time.Second

// Batching says how a sink likes its batches.
type Batching struct {
	// Size is the most changes in one write.
	Size int
	// Pace is the least time between two rounds of short batches. It turns a
	// steady trickle into batches and never delays a lone event.
	Pace time.Duration
}

// Partition is what a Writer needs of a partition that it serves. Calls for one partition never overlap, but for Unread.
type Partition interface {
	// Unread returns how many records are still to be read.
	Unread() int64
	// Prepare blocks until the batch may go to the sink. After an error the partition writes nothing more.
	Prepare(batch []*Change) error
	// Letter reads the record of a Failed change again, as a dead letter.
	Letter(ctx context.Context, c *Change) (Letter, error)
	// Post blocks until the letters are durable.
	Post(ctx context.Context, letters []Letter) error
	// Finished is told of each batch once all of it is durable. It must not keep the changes.
	Finished(batch []*Change)
	// Paused is told of each failed attempt, with the pause that follows.
	Paused(cause error, pause time.Duration)
}

// Writer drains the queues of a replica's partitions. Each partition has one
// batch under way at a time, which keeps each user's order. Short batches share a write.
type Writer struct {
	sink     Sink
	batching Batching
	backoff  Backoff
	lanes    []lane
	ready    chan struct{}
}

type lane struct {
	queue     *Queue
	partition Partition
}

// job is a load with the partition that it came from.
type job struct {
	lane
	*load
}

// NewWriter returns a writer with no partition yet.
func NewWriter(sink Sink, batching Batching, backoff Backoff) *Writer {
	return &Writer{sink: sink, batching: batching, backoff: backoff, ready: make(chan struct{}, 1)}
}

// Serve returns the partition's queue, which blocks its filler at capacity users and
// gives up to batchSize of them at a time. Call it before Run.
func (w *Writer) Serve(p Partition, capacity, batchSize int) *Queue {
	queue := newQueue(capacity, batchSize, w.ready)
	w.lanes = append(w.lanes, lane{queue, p})
	return queue
}

// Run writes until ctx ends. What is unfinished then still holds its offsets.
func (w *Writer) Run(ctx context.Context) {
	var writes sync.WaitGroup
	defer writes.Wait()
	var lastRound time.Time
	for ctx.Err() == nil {
		now := time.Now()
		due := now.Sub(lastRound) >= w.batching.Pace
		jobs, keptBack := w.take(due)
		if due && len(jobs) > 0 {
			lastRound = now
		}
		for _, shared := range w.combine(jobs) {
			writes.Go(func() { w.write(ctx, shared) })
		}
		var lookAgain <-chan time.Time
		if keptBack {
			lookAgain = time.After(w.batching.Pace - now.Sub(lastRound)%w.batching.Pace)
		}
		select {
		case <-w.ready:
		case <-lookAgain:
		case <-ctx.Done():
		}
	}
}

// take leaves the batches that would not fill a write, unless a round of those is due.
func (w *Writer) take(due bool) (jobs []job, keptBack bool) {
	least := w.batching.Size
	if due {
		least = 0
	}
	for _, l := range w.lanes {
		var wait time.Duration
		if l.partition.Unread() > int64(l.queue.capacity) {
			wait = linger
		}
		taken, kept := l.queue.take(least, wait)
		if keptBack = keptBack || kept; taken != nil {
			jobs = append(jobs, job{l, taken})
		}
	}
	return jobs, keptBack
}

// combine groups the jobs into writes of at most a batch's size.
func (w *Writer) combine(jobs []job) (groups [][]job) {
	room := -1
	for _, j := range jobs {
		if len(j.batch) > room {
			groups, room = append(groups, nil), w.batching.Size
		}
		last := &groups[len(groups)-1]
		*last, room = append(*last, j), room-len(j.batch)
	}
	return groups
}

// write makes one attempt for all the jobs. Each partition then sees to what is
// left of its own, so that it pauses, and keeps others waiting, no longer than it must.
func (w *Writer) write(ctx context.Context, jobs []job) {
	if each(jobs, func(j job) error { return j.partition.Prepare(j.batch) }) != nil {
		return
	}
	if batch := joined(jobs); batch != nil {
		_ = Deliver(context.WithValue(ctx, sharedKey{}, true), w.sink, batch) // a lasting cause comes again below
	}
	_ = each(jobs, func(j job) error { return w.complete(ctx, j) })
}

func each(jobs []job, do func(job) error) error {
	var group errgroup.Group
	for _, j := range jobs[1:] {
		group.Go(func() error { return do(j) })
	}
	return errors.Join(do(jobs[0]), group.Wait())
}

// joined returns the changes of several jobs as one batch, or nil. A user is in
// two partitions once the topic has gained some, and then they cannot share.
func joined(jobs []job) (batch []*Change) {
	if len(jobs) == 1 {
		return nil
	}
	users := map[uuid.UUID]bool{}
	for _, j := range jobs {
		for _, c := range j.batch {
			if users[c.User.ID] {
				return nil
			}
			users[c.User.ID], batch = true, append(batch, c)
		}
	}
	return batch
}

// complete returns an error only when ctx has ended.
func (w *Writer) complete(ctx context.Context, j job) error {
	retry := func(attempt func() error) error { return w.backoff.Retry(ctx, attempt, j.partition.Paused) }
	if err := retry(func() error { return Deliver(ctx, w.sink, j.batch) }); err != nil {
		return err
	}
	letters := j.letters
	for _, c := range j.batch {
		if c.Result.Outcome != Failed {
			continue
		}
		err := retry(func() error {
			letter, err := j.partition.Letter(ctx, c)
			if err == nil {
				letters = append(letters, letter)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if len(letters) > 0 {
		if err := retry(func() error { return j.partition.Post(ctx, letters) }); err != nil {
			return err
		}
	}
	j.partition.Finished(j.batch)
	j.queue.finish()
	return nil
}
