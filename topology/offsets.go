package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/remedy"
)

// GroupState is the broker's view of a group, across all its replicas.
type GroupState struct {
	Group string `json:"group"`
	// State is Kafka's: Stable, Empty, PreparingRebalance and so on.
	State string `json:"state"`
	// Members are the replicas' client ids.
	Members    []string         `json:"members"`
	Lag        int64            `json:"lag"`
	Partitions []PartitionState `json:"partitions"`
}

// PartitionState is a group's position in one partition of the source topic.
type PartitionState struct {
	Partition int32 `json:"partition"`
	// Committed is -1 before the first commit.
	Committed int64 `json:"committed"`
	Start     int64 `json:"start"`
	End       int64 `json:"end"`
	Lag       int64 `json:"lag"`
	// Undecided counts the records after End, which no one may read until a producer's transaction ends.
	Undecided int64 `json:"undecided,omitzero"`
	// Owner is a member, or empty.
	Owner string `json:"owner"`
	Gap   *Gap   `json:"gap,omitempty"`
	// Note is what its owners have given Owned.SetNote.
	Note []byte `json:"-"`
	// Stalled is set by a running replica; see stalls.observe.
	Stalled bool `json:"stalled,omitzero"`
}

// ErrOpenTransaction is why a partition has undecided records.
var ErrOpenTransaction = remedy.With(errors.New("a producer's transaction is open, and no record after its start can be read"),
	"end it in the producer; if it outlasts transaction.timeout.ms, see `kafka-transactions.sh find-hanging`")

// Position returns the offset at which the group would resume.
func (p PartitionState) Position() int64 {
	if p.Committed < p.Start || p.Committed > p.End {
		return p.Start
	}
	return p.Committed
}

// GroupState asks the broker. goka's own lag figure is not to be trusted.
func (c *Cluster) GroupState(ctx context.Context, g Group) (GroupState, error) {
	return await(ctx, func() (GroupState, error) { return c.groupState(g) })
}

func (c *Cluster) groupState(g Group) (GroupState, error) {
	state := GroupState{Group: g.Name, Members: []string{}}
	commits, err := c.committed(g)
	if err != nil {
		return state, err
	}
	written, err := c.listOffsets(g.Source, sarama.OffsetNewest, sarama.ReadUncommitted)
	if err != nil {
		return state, err
	}
	extents, err := c.extents(g.Source)
	if err != nil {
		return state, err
	}
	owners, err := c.readMembers(g, &state)
	if err != nil {
		return state, err
	}
	for i, e := range extents {
		p := PartitionState{Partition: int32(i), Committed: -1, Start: e.start, End: e.end, Owner: owners[int32(i)]}
		if commit := commits.GetBlock(g.Source, p.Partition); commit != nil {
			p.Committed, p.Gap = commit.Offset, gapIn(commit.Metadata)
		}
		p.Note = stateIn(commits.GetBlock(g.Redrive(), p.Partition)).Note
		if p.Committed >= 0 && p.Committed != p.Position() {
			p.Gap = &Gap{From: p.Committed, To: p.Start, Found: time.Now().UTC()}
		}
		if p.Lag = p.End - p.Position(); i < len(written) {
			p.Undecided = max(0, written[i]-p.End)
		}
		state.Lag += p.Lag
		state.Partitions = append(state.Partitions, p)
	}
	return state, nil
}

func (c *Cluster) committed(g Group) (*sarama.OffsetFetchResponse, error) {
	commits, err := c.admin.ListConsumerGroupOffsets(g.Name, nil)
	if errors.Is(err, sarama.ErrGroupIDNotFound) {
		return new(sarama.OffsetFetchResponse), nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the offsets of group %s: %w", g.Name, explainRefusal(err))
	}
	return commits, nil
}

// readMembers fills in the state and the members, and returns each partition's owner.
func (c *Cluster) readMembers(g Group, state *GroupState) (map[int32]string, error) {
	groups, err := c.admin.DescribeConsumerGroups([]string{g.Name})
	if err == nil && len(groups) != 1 {
		err = sarama.ErrIncompleteResponse
	}
	if err == nil && groups[0].Err != sarama.ErrNoError && groups[0].Err != sarama.ErrGroupIDNotFound {
		err = groups[0].Err
	}
	if err != nil {
		return nil, fmt.Errorf("describe group %s: %w", g.Name, explainRefusal(err))
	}
	// A group that never ran is Dead to some brokers and unknown to others.
	state.State = strings.Replace(cmp.Or(groups[0].State, "Empty"), "Dead", "Empty", 1)
	owners := map[int32]string{}
	for _, member := range groups[0].Members {
		state.Members = append(state.Members, member.ClientId)
		// In mid-rebalance a member has no assignment.
		if assignment, err := member.GetMemberAssignment(); err == nil && assignment != nil {
			for _, partition := range assignment.Topics[g.Source] {
				owners[partition] = member.ClientId
			}
		}
	}
	slices.Sort(state.Members)
	return owners, nil
}

// Rewind is what a replay does to one partition.
type Rewind struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}

// Replay moves a stopped group back to a time, or to the start for the zero
// time. It never moves forward, which would skip events.
func (c *Cluster) Replay(ctx context.Context, g Group, from time.Time, dryRun bool) ([]Rewind, error) {
	return await(ctx, func() ([]Rewind, error) {
		state, err := c.groupState(g)
		if err != nil {
			return nil, err
		}
		at := sarama.OffsetOldest
		if !from.IsZero() {
			at = max(0, from.UnixMilli())
		}
		targets, err := c.offsetsAt(g.Source, at)
		if err != nil {
			return nil, err
		}
		rewinds := make([]Rewind, len(state.Partitions))
		for i, p := range state.Partitions {
			rewinds[i] = Rewind{Partition: p.Partition, From: p.Position(), To: p.Position()}
			if targets[i] >= 0 {
				rewinds[i].To = min(targets[i], p.Position())
			}
		}
		switch {
		case dryRun:
			return rewinds, nil
		case len(state.Members) > 0:
			return nil, groupIsLive(g, strings.Join(state.Members, ", "))
		}
		return rewinds, c.commitRewinds(g, rewinds)
	})
}

func (c *Cluster) commitRewinds(g Group, rewinds []Rewind) error {
	offsets := map[int32]sarama.OffsetAndMetadata{}
	for _, r := range rewinds {
		offsets[r.Partition] = sarama.OffsetAndMetadata{Offset: r.To, LeaderEpoch: -1}
	}
	response, err := c.admin.AlterConsumerGroupOffsets(g.Name, map[string]map[int32]sarama.OffsetAndMetadata{g.Source: offsets}, nil)
	if err != nil {
		return err
	}
	// A refusal is inside the response.
	for partition, refusal := range response.Errors[g.Source] {
		switch refusal {
		case sarama.ErrNoError:
		case sarama.ErrUnknownMemberId, sarama.ErrIllegalGeneration, sarama.ErrRebalanceInProgress:
			return groupIsLive(g, "one has just joined")
		default:
			return fmt.Errorf("reset partition %d: %w", partition, explainRefusal(refusal))
		}
	}
	return nil
}

// ErrGroupLive is Replay's refusal to move a group that is running.
var ErrGroupLive = errors.New("has live members")

func groupIsLive(g Group, who string) error {
	return remedy.With(fmt.Errorf("group %s %w (%s)", g.Name, ErrGroupLive, who),
		"stop this processor on every replica first; one that was killed leaves the group after the session timeout")
}
