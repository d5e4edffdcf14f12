package heal

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/topology"
)

// Config is what a Healer works with.
type Config struct {
	Projection Projection
	// Source is nil on a replica that has no route to it.
	Source   *identity.Users
	Runner   *topology.Runner
	Replicas Replicas
	// Interval bounds the time between two looks of the background pass at a user. Zero turns the pass off.
	Interval time.Duration
	// LinkInterval is the pause between two looks for new links.
	LinkInterval time.Duration
	Log          *slog.Logger
	Registry     prometheus.Registerer
}

// Healer keeps one projection right on one replica. It mends the users of the partitions
// that the replica owns, and the owner of partition 0 also looks for users to name.
type Healer struct {
	Config
	started time.Time

	mu     sync.Mutex
	mended map[Cause]int64
	// refusal is why an anomaly was last left as it is, at refusedAt.
	refusal   string
	refusedAt time.Time
}

// NewHealer registers the healer's metrics.
func NewHealer(c Config) *Healer {
	h := &Healer{Config: c, started: time.Now(), mended: map[Cause]int64{}}
	h.Log = c.Log.With("processor", c.Runner.Rules.Name)
	h.registerMetrics()
	return h
}

// Run blocks until ctx ends. It outlasts every failure.
func (h *Healer) Run(ctx context.Context) error {
	var rechecks sync.WaitGroup
	defer rechecks.Wait()
	rechecks.Go(func() { h.recheck(ctx) })
	for ctx, owned := range h.Runner.Assignments(ctx) {
		var work sync.WaitGroup
		for _, partition := range owned {
			work.Go(func() { (&server{Healer: h, partition: partition, owned: owned}).run(ctx) })
			if h.Interval > 0 && (partition.Partition == 0 || h.Source == nil) {
				work.Go(func() { (&pass{Healer: h, partition: partition}).run(ctx) })
			}
			if cards, hasLinks := h.Projection.(cards); hasLinks && partition.Partition == 0 {
				work.Go(func() { h.followLinks(ctx, cards.crm) })
			}
		}
		work.Wait()
	}
	return nil
}

// recheck names the users of each write that may still land, again and again: nothing bounds how late that can be.
func (h *Healer) recheck(ctx context.Context) {
	const firstDelay, lastDelay = time.Second, 5 * time.Minute
	type next struct {
		at    time.Time
		delay time.Duration
	}
	waiting := map[uuid.UUID]next{}
	gather := func() {
		for _, user := range h.Runner.UncertainWrites() {
			if h.Projection.erases() && len(waiting) < maxSuspects {
				waiting[user] = next{time.Now().Add(firstDelay), firstDelay}
			}
		}
	}
	// A replica that stops leaves them to the others, with those of the write that the stop cuts short.
	defer func() {
		<-h.Runner.Stopped()
		if gather(); len(waiting) == 0 {
			return
		}
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := h.Replicas.send(parting, Request{Cause: UncertainWrite, Users: slices.Collect(maps.Keys(waiting))}); err != nil {
			h.Log.Warn("the users of uncertain writes are left to the background pass", "error", err)
		}
	}()
	pause.Every(ctx, firstDelay/2, func() {
		gather()
		request := Request{Cause: UncertainWrite}
		for user, n := range waiting {
			if time.Now().After(n.at) {
				request.Users = append(request.Users, user)
			}
		}
		if len(request.Users) == 0 || h.Runner.Status().State == topology.Paused {
			return
		}
		if _, err := h.Replicas.Ask(ctx, request); err != nil {
			h.warn(ctx, "the users of an uncertain write could not be named", err)
		}
		for _, user := range request.Users {
			delay := 2 * waiting[user].delay
			if waiting[user] = (next{time.Now().Add(delay), delay}); delay > lastDelay {
				delete(waiting, user)
			}
		}
	})
}

// giveWay waits while the group has a backlog, or while that cannot be told.
func (h *Healer) giveWay(ctx context.Context) error {
	const backlog = 5000
	for {
		if status := h.Runner.Status(); status.Group != nil && status.Group.Lag < backlog && status.State == topology.Running {
			return nil
		}
		if err := pause.For(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

func (h *Healer) warn(ctx context.Context, message string, err error) {
	if ctx.Err() == nil {
		h.Log.Warn(message, "error", err)
	}
}

func (h *Healer) count(cause Cause, users int) {
	if users > 0 {
		h.Log.Info("mended", "cause", cause, "users", users)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.mended[cause] += int64(users)
	}
}
