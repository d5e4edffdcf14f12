package topology

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/topology/pipeline"
)

// Owned is a partition for as long as this replica owns it.
type Owned struct {
	*pipeline.Pipeline
	partition *partition
}

// Assignments yields the partitions of each session, once their tables are recovered, with a context that ends when the session does.
func (r *Runner) Assignments(ctx context.Context) iter.Seq2[context.Context, []Owned] {
	return func(yield func(context.Context, []Owned) bool) {
		for last := (*session)(nil); pause.For(ctx, commitInterval) == nil; {
			m := r.member.Load()
			if m == nil {
				continue
			}
			if s := m.session.Load(); s != nil && s != last && s.recovered.Load() {
				var owned []Owned
				for _, id := range slices.Sorted(maps.Keys(s.partitions)) {
					owned = append(owned, Owned{s.partitions[id].pipeline.Load(), s.partitions[id]})
				}
				if last = s; !yield(s.Context(), owned) {
					return
				}
			}
		}
	}
}

// AwaitCaughtUp returns once every record that the source partition has now is finished.
func (o Owned) AwaitCaughtUp(ctx context.Context) error {
	m := o.partition.session.member
	ends, err := await(ctx, func() ([]int64, error) { return m.cluster.offsetsAt(m.Group.Source, sarama.OffsetNewest) })
	for err == nil && int(o.Partition) < len(ends) && o.Finished() < ends[o.Partition] {
		err = pause.For(ctx, 20*time.Millisecond)
	}
	return err
}

// Note returns what SetNote was last given for this partition, by any replica.
func (o Owned) Note() []byte { return o.partition.marks.note() }

// SetNote has a small JSON value kept with the partition's commits.
func (o Owned) SetNote(note []byte) { o.partition.setNote(note) }

// userSet is a bounded set that is safe for concurrent use.
type userSet struct {
	mu    sync.Mutex
	users map[uuid.UUID]bool
}

func (s *userSet) add(users []uuid.UUID) {
	const most = 200_000
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == nil {
		s.users = map[uuid.UUID]bool{}
	}
	for _, user := range users[:min(len(users), most-len(s.users))] {
		s.users[user] = true
	}
}

// UncertainWrites returns the users of the writes, since the last call, that
// failed or outlasted their session. Such a write can land after a later one.
func (r *Runner) UncertainWrites() []uuid.UUID {
	r.uncertain.mu.Lock()
	defer r.uncertain.mu.Unlock()
	users := slices.Collect(maps.Keys(r.uncertain.users))
	r.uncertain.users = nil
	return users
}
