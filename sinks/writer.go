package sinks

import (
	"context"
	"time"
)

// linger is how long a change may wait for a newer one of the same user while
// more records are unread than the queue could hold. Otherwise nothing waits.
const linger = 8 * time.Second

// Batching says how a sink likes its batches.
type Batching struct {
	// Size is the most changes in one batch.
	Size int
	// Pace is the least time between the starts of two batches that are not
	// full. It turns a steady trickle into batches and never delays a lone event.
	Pace time.Duration
}

// Partition is what a Writer needs of the partition that it serves. The
// writer calls it from one goroutine.
type Partition interface {
	Sink
	// Unread returns how many records are still to be read.
	Unread() int64
	// Letter reads the record of a Failed change again, as a dead letter.
	Letter(ctx context.Context, c *Change) (Letter, error)
	// Post blocks until the letters are durable.
	Post(ctx context.Context, letters []Letter) error
	// Finished is told of each batch once all of it is durable.
	Finished(batch []*Change)
	// Paused is told of each failed attempt, with the pause that follows.
	Paused(cause error, pause time.Duration)
}

// Writer drains one partition's queue, one batch at a time, which keeps each user's order.
type Writer struct {
	Queue     *Queue
	Partition Partition
	Batching  Batching
	Backoff   Backoff
}

// Run writes until ctx ends. What is unfinished then still holds its offsets.
func (w *Writer) Run(ctx context.Context) {
	for ctx.Err() == nil {
		started := time.Now()
		var wait time.Duration
		if w.Partition.Unread() > int64(w.Queue.capacity) {
			wait = linger
		}
		batch, letters, more := w.Queue.take(w.Batching.Size, wait)
		if len(batch)+len(letters) == 0 {
			w.awaitWork(ctx, more)
			continue
		}
		if w.write(ctx, batch, letters) != nil {
			return
		}
		w.Queue.finish()
		w.Partition.Finished(batch)
		if len(batch) < w.Batching.Size && wait == 0 {
			select {
			case <-time.After(w.Batching.Pace - time.Since(started)):
			case <-ctx.Done():
			}
		}
	}
}

func (w *Writer) awaitWork(ctx context.Context, lingering bool) {
	var lookAgain <-chan time.Time
	if lingering {
		lookAgain = time.After(w.Batching.Pace)
	}
	select {
	case <-w.Queue.ready:
	case <-lookAgain:
	case <-ctx.Done():
	}
}

// write returns an error only when ctx has ended.
func (w *Writer) write(ctx context.Context, batch []*Change, letters []Letter) error {
	retry := func(attempt func() error) error { return w.Backoff.Retry(ctx, attempt, w.Partition.Paused) }
	if err := retry(func() error { return Deliver(ctx, w.Partition, batch) }); err != nil {
		return err
	}
	for _, c := range batch {
		if c.Result.Outcome != Failed {
			continue
		}
		err := retry(func() error {
			letter, err := w.Partition.Letter(ctx, c)
			if err == nil {
				letters = append(letters, letter)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if len(letters) == 0 {
		return nil
	}
	return retry(func() error { return w.Partition.Post(ctx, letters) })
}
