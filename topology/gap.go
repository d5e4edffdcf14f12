package topology

import (
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/topology/pipeline"
)

// gapAlarm is how long a gap is reported, unless a replay clears it sooner.
const gapAlarm = 24 * time.Hour

const gapFormat = "gap/1 %d %d %d"

// Gap is a jump of a group's position, from its committed offset to the oldest
// that the topic still had. It is kept in the commit's metadata, so that it
// outlives the replica that met it.
type Gap struct {
	From  int64     `json:"from"`
	To    int64     `json:"to"`
	Found time.Time `json:"found"`
}

// Err describes the gap and how to mend it.
func (g *Gap) Err() error {
	cause := fmt.Errorf("gap: offsets %d to %d were deleted before they were read", g.From, g.To-1)
	if g.To < g.From {
		cause = fmt.Errorf("gap: the committed offset %d was past the end of the topic, which was truncated or recreated", g.From)
	}
	return remedy.With(cause, "run `usersync verify --repair`, or `usersync rebuild` for a search index that has missed much")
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
	return fmt.Sprintf(gapFormat, g.From, g.To, g.Found.Unix())
}

func gapIn(metadata string) *Gap {
	var (
		g     Gap
		found int64
	)
	if _, err := fmt.Sscanf(metadata, gapFormat, &g.From, &g.To, &found); err != nil {
		return nil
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
	if commit := s.committed.GetBlock(topic, p.id); commit != nil && commit.Offset >= 0 {
		if p.claims[input].gap.Store(gapIn(commit.Metadata)); claim.InitialOffset() == sarama.OffsetOldest {
			s.ResetOffset(topic, p.id, start, p.noteGap(input, commit.Offset, start).metadata()) // a mark moves only forward
		}
	}
	p.pipeline.Load().Skip(input, start)
	return nil
}

func (p *partition) noteGap(input pipeline.Input, from, to int64) *Gap {
	m, gap := p.session.member, &Gap{From: from, To: to, Found: time.Now().UTC()}
	m.recorder.Log.Error("records lost to retention", "topic", m.Group.topic(input), "partition", p.id, "error", gap.Err())
	p.claims[input].gap.Store(gap)
	return gap
}
