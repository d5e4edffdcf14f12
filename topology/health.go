package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lovoo/goka"

	"github.com/usersync/usersync/topology/pipeline"
)

// A wait is reported once it is longer than an agent's edit usually holds a card.
const notableWait, listedWaiters = 3 * time.Second, 20

var errNotConnected = errors.New("the processor is not connected to Kafka")

// State is what a processor is doing on this replica.
type State string

// The states. Only Running is ready.
const (
	Joining    State = "joining"    // connecting to Kafka, or in a rebalance
	Recovering State = "recovering" // reading its table
	Running    State = "running"
	Paused     State = "paused" // a partition waits for an outage to end
)

// Status is this replica's view of a processor. It holds no personal data.
type Status struct {
	Processor string `json:"processor"`
	State     State  `json:"state"`
	// Problems need an operator, whatever the state.
	Problems   []string          `json:"problems"`
	Partitions []PartitionStatus `json:"partitions"`
	// Records and DeadLetters count from the start of the process; Rate is records a second.
	Records     int64   `json:"records"`
	DeadLetters int64   `json:"deadLetters"`
	Rate        float64 `json:"rate"`
	// Flooded says that dead letters are coming at a sustained rate.
	Flooded bool `json:"flooded"`
	// Blind says that events are being passed over, or lack a field.
	Blind bool `json:"blind"`
	// LagSeconds is now minus CreatedAt, of the oldest waiting event or else the last finished one.
	LagSeconds float64 `json:"lagSeconds"`
	// Waiting counts this replica's users whom the sink does not take, and Waiters are the first few.
	Waiting int               `json:"waiting"`
	Waiters []pipeline.Waiter `json:"waiters"`
	// Group is the broker's view of all replicas, a few seconds old, or nil if it cannot be had.
	Group *GroupState `json:"group"`
}

// PartitionStatus is a partition that this replica owns.
type PartitionStatus struct {
	Partition int32           `json:"partition"`
	Paused    *pipeline.Pause `json:"paused,omitempty"`
	Gap       *Gap            `json:"gap,omitempty"`
	Waiting   int             `json:"waiting,omitzero"`
}

// health is what a runner remembers from one session to the next.
type health struct {
	mu sync.Mutex
	// failure is why the last session ended, until the next one runs.
	failure error
	// contact is when the group's coordinator last confirmed a session.
	contact time.Time
	group   *GroupState
	groupAt time.Time
	// stalled are this replica's stalled partitions, and nobody's.
	stalled []int32
	// undecided are the partitions that have stood behind an open transaction for as long.
	undecided []int32
	rate      float64
	flood     string
}

func (h *health) failed(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = cause
}

func (h *health) inContact() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.contact = time.Now()
}

// Status reports on the processor without calling any service.
func (r *Runner) Status() Status {
	status := Status{Processor: r.Rules.Name, State: Joining, Problems: []string{}, Partitions: []PartitionStatus{}, Waiters: []pipeline.Waiter{}}
	status.Records, status.DeadLetters = r.recorder.Totals()
	lag := r.recorder.Lag()

	h := &r.health
	h.mu.Lock()
	status.Rate, status.Flooded = h.rate, h.flood != ""
	if time.Since(h.groupAt) < groupMemory {
		status.Group = h.group
	}
	if status.Group != nil && len(h.stalled) > 0 {
		status.Problems = append(status.Problems, fmt.Sprintf(
			"stalled: partitions %v have a lag and commit nothing; a write or a fetch hangs: run `usersync doctor`, then restart their owner", h.stalled))
	}
	if status.Group != nil && len(h.undecided) > 0 {
		status.Problems = append(status.Problems, fmt.Sprintf("partitions %v: %v", h.undecided, ErrOpenTransaction))
	}
	if h.failure != nil {
		status.Problems = append(status.Problems, h.failure.Error())
		lag = max(lag, time.Since(h.contact)) // whatever was produced since then is waiting
	}
	if status.Flooded {
		status.Problems = append(status.Problems, h.flood)
	}
	h.mu.Unlock()
	for _, alarm := range r.recorder.Watch.Alarms(time.Now()) {
		status.Problems, status.Blind = append(status.Problems, alarm.Error()), true
	}

	if m := r.member.Load(); m != nil {
		if s := m.session.Load(); s != nil && s.Context().Err() == nil {
			lag = max(lag, s.report(&status))
		}
	}
	status.LagSeconds = lag.Seconds()
	return status
}

// report adds the session's partitions to status, and returns the age of the oldest waiting event.
func (s *session) report(status *Status) (lag time.Duration) {
	status.State = Recovering
	if s.recovered.Load() {
		status.State = Running
	}
	for id, p := range s.partitions {
		owned := PartitionStatus{Partition: id, Gap: cmp.Or(p.claims[0].gap.Load().current(), p.claims[1].gap.Load().current())}
		if line := p.pipeline.Load(); line != nil {
			waiters, total := line.Waiters(notableWait, listedWaiters)
			owned.Paused, owned.Waiting, status.Waiting, status.Waiters = line.Paused(), total, status.Waiting+total, append(status.Waiters, waiters...)
			if oldest := line.Oldest(); !oldest.IsZero() {
				lag = max(lag, time.Since(oldest))
			}
		}
		status.Partitions = append(status.Partitions, owned)
	}
	slices.SortFunc(status.Partitions, func(a, b PartitionStatus) int { return cmp.Compare(a.Partition, b.Partition) })
	for _, p := range status.Partitions {
		if p.Paused != nil {
			status.State = Paused
			if !slices.Contains(status.Problems, p.Paused.Cause) {
				status.Problems = append(status.Problems, p.Paused.Cause)
			}
		}
		if p.Gap != nil {
			status.Problems = append(status.Problems, fmt.Sprintf("partition %d: %s", p.Partition, p.Gap.Err()))
		}
	}
	slices.SortStableFunc(status.Waiters, func(a, b pipeline.Waiter) int { return a.Since.Compare(b.Since) })
	if status.Waiters = status.Waiters[:min(len(status.Waiters), listedWaiters)]; status.Waiting > 0 {
		first := status.Waiters[0]
		status.Problems = append(status.Problems, fmt.Sprintf(
			"users who wait for the sink: %d, each tried again by itself; the first is %s (%s: %s)", status.Waiting, first.User, first.Code, first.Reason))
	}
	return lag
}

// Goka returns the goka processor that is running now, or nil between two.
func (r *Runner) Goka() *goka.Processor {
	if m := r.member.Load(); m != nil {
		return m.goka
	}
	return nil
}

// Cluster returns the runner's connection, which lasts until the processor next restarts.
func (r *Runner) Cluster() (*Cluster, error) {
	if m := r.member.Load(); m != nil {
		return m.cluster, nil
	}
	return nil, errNotConnected
}
