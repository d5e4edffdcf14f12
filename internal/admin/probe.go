package admin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// reading is a service's answer, or why there is none. Both are empty before the first answer.
type reading[T any] struct {
	Value *T        `json:"value,omitempty"`
	Error string    `json:"error,omitempty"`
	At    time.Time `json:"at,omitzero"`
}

// take asks a service one question.
func take[T any](ctx context.Context, timeout time.Duration, ask func(context.Context) (T, error)) reading[T] {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	value, err := ask(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return reading[T]{Error: fmt.Sprintf("no answer in %v", timeout), At: time.Now()}
	case err != nil:
		return reading[T]{Error: err.Error(), At: time.Now()}
	}
	return reading[T]{Value: &value, At: time.Now()}
}

// restPerWork keeps a costly question, such as a scan of a full topic, to a small share of the time.
const restPerWork = 10

// probe repeats a question only while someone reads its answers, and for any
// number of readers asks one at a time.
type probe[T any] struct {
	ask           func(context.Context) (T, error)
	rest, timeout time.Duration

	mu     sync.Mutex
	last   reading[T]
	asking bool
	due    time.Time
}

// read returns the last answer at once, and starts on the next if that is due.
func (p *probe[T]) read() *reading[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.asking && !time.Now().Before(p.due) {
		p.asking = true
		go p.refresh()
	}
	return new(p.last)
}

func (p *probe[T]) refresh() {
	started := time.Now()
	answer := take(context.Background(), p.timeout, p.ask)
	rest := p.rest
	if answer.Value != nil {
		rest = max(rest, restPerWork*time.Since(started))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last, p.asking, p.due = answer, false, time.Now().Add(rest)
}
