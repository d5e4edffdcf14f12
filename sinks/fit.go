package sinks

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/usersync/usersync/events"
)

const (
	// growth undoes a halving in ten writes, so with one user in N refused a write settles near N/10 changes.
	growth = 1.07
	// leastBrief is the size that slowness alone does not go below: the time may be the way there and back.
	leastBrief = 50
)

// Overload is an outage that a smaller write may get past: a timeout, or back-pressure.
type Overload struct{ Err error }

func (o *Overload) Error() string { return o.Err.Error() }
func (o *Overload) Unwrap() error { return o.Err }

type timerKey struct{}

// Timer returns the function by which a sink may tell how long its write took, where that is less than its call: waiting for a turn makes no write too large.
func Timer(ctx context.Context) func(time.Duration) {
	timer, _ := ctx.Value(timerKey{}).(func(time.Duration))
	return timer
}

// fit is how many changes suit one write now.
type fit struct {
	Batching
	mu   sync.Mutex
	size float64
}

// next returns how many of so many changes to write first, for parts of about one size.
func (f *fit) next(changes int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return int(math.Ceil(float64(changes) / math.Ceil(float64(changes)/math.Floor(f.size))))
}

func (f *fit) observe(changes int, took time.Duration, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := float64(changes)
	_, overload := errors.AsType[*Overload](err)
	_, fault := errors.AsType[*events.Fault](err)
	switch {
	case overload:
		f.size = min(f.size, n/4)
	case fault:
		f.size = min(f.size, n) / 2
	case err != nil:
		return
	case n >= f.size/2:
		f.size = f.size*growth + 1
	}
	if f.Brief > 0 && took > f.Brief {
		f.size = min(f.size, max(leastBrief, n*f.Brief.Seconds()/took.Seconds()))
	}
	f.size = min(max(f.size, 1), float64(f.Size))
}
