package topology

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/topology/pipeline"
)

// gapAlarm is how long a gap is reported, unless a replay clears it sooner.
const gapAlarm = 24 * time.Hour

// The formats of a gap without a Cause, and with one.
const (
	gapFormat1 = "gap/1 %d %d %d"
	gapFormat2 = "gap/2 %d %d %d %s"
)

// The causes of a gap whose start is unknown.
const (
	recreated = "recreated"
	expired   = "expired"
)

// Gap is a jump of a group's position, from its committed offset to the oldest
// that the topic still had. It is kept in the commit's metadata, so that it
// outlives the replica that met it.
type Gap struct {
	From  int64     `json:"from"`
	To    int64     `json:"to"`
	Found time.Time `json:"found"`
	Cause string    `json:"cause,omitempty"`
}

// Err describes the gap and how to mend it.
func (g *Gap) Err() error {
	cause := fmt.Errorf("gap: offsets %d to %d were deleted before they were read", g.From, g.To-1)
	switch {
	case g.Cause == recreated:
		cause = errors.New("gap: the topic was deleted and created again, with any records that had not been read")
	case g.Cause == expired:
		cause = fmt.Errorf("gap: the group's offsets had expired, and the records before %d were deleted, read or not", g.To)
	case g.To < g.From:
		cause = fmt.Errorf("gap: the committed offset %d was past the end of the topic, which was truncated or recreated", g.From)
	}
	return remedy.With(cause, "a background pass mends that at once, as `usersync verify --repair` or `usersync rebuild` would")
}

// current returns the gap while its alarm lasts, and otherwise nil.
func (g *Gap) current() *Gap {
	if g == nil || time.Since(g.Found) > gapAlarm {
		return nil
	}
	return g
}

func (g *Gap) metadata() string {
	if g.current() == nil {
		return ""
	}
	if g.Cause != "" {
		return fmt.Sprintf(gapFormat2, g.From, g.To, g.Found.Unix(), g.Cause)
	}
	return fmt.Sprintf(gapFormat1, g.From, g.To, g.Found.Unix())
}

func gapIn(metadata string) *Gap {
	var (
		g     Gap
		found int64
	)
	if _, err := fmt.Sscanf(metadata, gapFormat1, &g.From, &g.To, &found); err != nil {
		if _, err := fmt.Sscanf(metadata, gapFormat2, &g.From, &g.To, &found, &g.Cause); err != nil {
			return nil
		}
	}
	g.Found = time.Unix(found, 0).UTC()
	return g.current()
}

// seek sets where a claim starts, so that even a partition with no records
// has a commit to measure a gap from. It notices that sarama, silently, has
// started at the oldest offset in spite of a commit.
func (p *partition) seek(input pipeline.Input, claim sarama.ConsumerGroupClaim) (err error) {
	s, topic, start := p.session, claim.Topic(), claim.InitialOffset()
	if start == sarama.OffsetOldest {
		if start, err = s.member.cluster.client.GetOffset(topic, p.id, sarama.OffsetOldest); err != nil {
			return err
		}
	}
	line := p.pipeline.Load()
	switch commit := s.committed.GetBlock(topic, p.id); {
	case p.claims[input].gap.Load() != nil: // takeOver has found one
	case commit != nil && commit.Offset >= 0:
		if p.claims[input].gap.Store(gapIn(commit.Metadata)); claim.InitialOffset() == sarama.OffsetOldest {
			s.ResetOffset(topic, p.id, start, p.noteGap(input, Gap{From: commit.Offset, To: start}).metadata()) // a mark moves only forward
		}
	case input == pipeline.Source && start > 0 && line.Table.Offset() >= 0:
		p.noteGap(input, Gap{Cause: expired, To: start}) // the table shows that the group has run before
	}
	line.Skip(input, start)
	return nil
}

func (p *partition) noteGap(input pipeline.Input, gap Gap) *Gap {
	m := p.session.member
	gap.Found = time.Now().UTC()
	m.recorder.Log.Error("records lost to retention", "topic", m.Group.topic(input), "partition", p.id, "error", gap.Err())
	p.claims[input].gap.Store(&gap)
	return &gap
}
