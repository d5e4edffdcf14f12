package sinks

import (
	"context"
	"slices"
	"sync"
	"time"
	"uuid"
)

// Batching says how a sink likes its batches.
type Batching struct {
	// Size is the most changes in one write.
	Size int
	// Brief is how long one write should take at most. Zero sets no limit.
	Brief time.Duration
	// Pace is the time between two rounds of short batches. It turns a steady trickle into batches.
	Pace time.Duration
}

// Sharing is a Sink that joins the short batches which come at about the same time into one write.
type Sharing struct {
	sink     Sink
	batching Batching

	mu   sync.Mutex
	open *sharedWrite
}

type sharedWrite struct {
	batch      []*Change
	users      map[uuid.UUID]bool
	full, done chan struct{}
	results    []Result
	err        error
}

// Share returns a sink for the partitions of one replica.
func Share(sink Sink, batching Batching) *Sharing { return &Sharing{sink: sink, batching: batching} }

// Write implements Sink. The first caller waits a little for others, and writes for all.
func (s *Sharing) Write(ctx context.Context, batch []*Change) ([]Result, error) {
	if len(batch) > s.batching.Size/2 {
		return s.sink.Write(ctx, batch)
	}
	w, from := s.join(batch)
	if from == 0 {
		select {
		case <-w.full:
		case <-time.After(s.batching.Pace / 5):
			s.mu.Lock()
			s.seal(w)
			s.mu.Unlock()
		}
		w.results, w.err = s.sink.Write(ctx, w.batch)
		close(w.done)
	}
	if <-w.done; len(w.results) < from+len(batch) {
		return nil, w.err
	}
	return w.results[from : from+len(batch)], w.err
}

// join adds the batch to the open write, and returns its place there. A user is in
// two partitions once the topic has gained some, and then they cannot share.
func (s *Sharing) join(batch []*Change) (w *sharedWrite, from int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w = s.open; w != nil && (len(w.batch)+len(batch) > s.batching.Size || slices.ContainsFunc(batch, func(c *Change) bool { return w.users[c.User.ID] })) {
		s.seal(w)
	}
	if s.open == nil {
		s.open = &sharedWrite{users: map[uuid.UUID]bool{}, full: make(chan struct{}), done: make(chan struct{})}
	}
	w, from = s.open, len(s.open.batch)
	for _, c := range batch {
		w.users[c.User.ID] = true
	}
	if w.batch = append(w.batch, batch...); len(w.batch)+len(batch) > s.batching.Size {
		s.seal(w) // another of this size would not fit
	}
	return w, from
}

// seal needs the lock.
func (s *Sharing) seal(w *sharedWrite) {
	if s.open == w {
		s.open = nil
		close(w.full)
	}
}
