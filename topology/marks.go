package topology

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/topology/pipeline"
)

const stateFormat = " state/1 "

// partitionState is what an owner leaves for the next. It follows any gap in the
// metadata of the redrive topic's commit, which outlives the source topic.
type partitionState struct {
	// Source is the id of the topic that the rows' offsets belong to, and Partitions how many that had.
	Source     string `json:"source"`
	Partitions int    `json:"partitions"`
	// Grown is set for good once partitions have been added, since a user can then have rows in two.
	Grown bool           `json:"grown,omitzero"`
	Note  jsontext.Value `json:"note,omitzero"`
}

// stateIn returns the zero state for a commit that has none that can be read.
func stateIn(commit *sarama.OffsetFetchResponseBlock) (state partitionState) {
	if commit == nil {
		return state
	}
	if _, text, found := strings.Cut(commit.Metadata, stateFormat); found && json.Unmarshal([]byte(text), &state) != nil {
		return partitionState{}
	}
	return state
}

// marks is what a partition has told sarama to commit of the redrive topic.
type marks struct {
	mu     sync.Mutex
	state  partitionState
	offset int64
	sent   string
}

func (m *marks) note() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Note
}

func (p *partition) setNote(note []byte) {
	p.marks.mu.Lock()
	defer p.marks.mu.Unlock()
	p.marks.state.Note = note
	p.markRedrive()
}

// Commit implements pipeline.Log. sarama sends the mark soon, and the broker takes it only from the partition's owner.
func (p *partition) Commit(input pipeline.Input, offset int64) {
	if input == pipeline.Source {
		p.session.MarkOffset(p.session.member.Group.Source, p.id, offset, p.claims[input].gap.Load().metadata())
		return
	}
	p.marks.mu.Lock()
	defer p.marks.mu.Unlock()
	if offset > p.marks.offset {
		p.marks.offset, p.marks.sent = offset, ""
		p.markRedrive()
	}
}

func (p *partition) markRedrive() {
	s, m := p.session, &p.marks
	state, err := json.Marshal(m.state)
	if err != nil {
		s.fail(fmt.Errorf("encode the partition's state: %w", err))
	}
	if metadata := p.claims[pipeline.Redrive].gap.Load().metadata() + stateFormat + string(state); m.offset >= 0 && metadata != m.sent {
		// A mark takes effect only at a higher offset, and a reset only at one that is not.
		s.MarkOffset(s.member.Group.Redrive(), p.id, m.offset, metadata)
		s.ResetOffset(s.member.Group.Redrive(), p.id, m.offset, metadata)
		m.sent = metadata
	}
}

// topicIdentity tells one incarnation and size of a topic from another.
type topicIdentity struct {
	id         string
	partitions int
}

func (c *Cluster) identify(topic string) (topicIdentity, error) {
	described, err := c.describe(topic)
	if err != nil {
		return topicIdentity{}, err
	}
	return topicIdentity{fmt.Sprintf("%x", described.Uuid[:]), len(described.Partitions)}, nil
}

// hasGrown reports whether any partition's last owner knew the source topic with fewer partitions.
func (s *session) hasGrown() bool {
	for _, commit := range s.committed.Blocks[s.member.Group.Redrive()] {
		if state := stateIn(commit); state.Grown || state.Partitions != 0 && state.Partitions < s.source.partitions {
			return true
		}
	}
	return false
}

// takeOver reads the last owner's state. If the source topic has been recreated since, it starts at that one's beginning.
func (p *partition) takeOver(ctx context.Context) error {
	s := p.session
	g, state := s.member.Group, stateIn(s.committed.GetBlock(s.member.Group.Redrive(), p.id))
	if state.Source != "" && state.Source != s.source.id {
		start, err := s.member.cluster.client.GetOffset(g.Source, p.id, sarama.OffsetOldest)
		if err == nil {
			err = p.pipeline.Load().ForgetOffsets(ctx)
		}
		if err != nil {
			return err
		}
		s.ResetOffset(g.Source, p.id, start, p.noteGap(pipeline.Source, Gap{Cause: recreated, To: start}).metadata())
	}
	p.marks.state = partitionState{Source: s.source.id, Partitions: s.source.partitions, Grown: s.hasGrown(), Note: state.Note}
	return nil
}

// checkTopics ends a session whose topics have been deleted, recreated or extended. A consumer would read on at its old offset.
func (s *session) checkTopics() {
	m := s.member
	for topic, known := range map[string]topicIdentity{m.Group.Source: s.source, m.Group.Table(): m.table} {
		switch now, err := m.cluster.identify(topic); {
		case errors.Is(err, sarama.ErrUnknownTopicOrPartition) || err == nil && now != known:
			s.fail(fmt.Errorf("topic %s has been deleted, recreated or given more partitions", topic))
		case err != nil:
			m.recorder.Log.Debug("the topic cannot be described", "error", err) // an outage shows elsewhere
		}
	}
}
