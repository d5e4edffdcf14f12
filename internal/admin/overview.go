package admin

import (
	"context"
	"time"

	"github.com/lovoo/goka"

	"github.com/usersync/usersync/topology"
)

const (
	askTimeout  = 5 * time.Second
	scanTimeout = time.Minute
)

// site is the state behind the topology page.
type site struct {
	Config
	groups    []*group
	conflicts *probe[conflicts]
	indices   *probe[indices]
}

type group struct {
	*topology.Runner
	graph   graph
	letters *probe[deadLetters]
}

// graph is the topics of a goka graph.
type graph struct {
	Group   string   `json:"group"`
	Source  string   `json:"source"`
	Inputs  []string `json:"inputs"`
	Table   string   `json:"table"`
	Outputs []string `json:"outputs"`
}

func newSite(c Config) *site {
	s := &site{Config: c}
	for _, runner := range c.Runners {
		// The declaration that the processor is built from, so that it can be drawn while Kafka is down.
		declared := runner.Group.Graph(func(goka.Context, any) {})
		s.groups = append(s.groups, &group{
			Runner: runner,
			graph: graph{
				Group: string(declared.Group()), Source: runner.Group.Source, Inputs: declared.InputStreams().Topics(),
				Table: declared.GroupTable().Topic(), Outputs: declared.OutputStreams().Topics(),
			},
			letters: &probe[deadLetters]{rest: 5 * time.Second, timeout: scanTimeout, ask: func(ctx context.Context) (deadLetters, error) {
				return c.askDeadLetters(ctx, runner)
			}},
		})
	}
	if c.Cards != nil {
		s.conflicts = &probe[conflicts]{rest: 2 * time.Second, timeout: askTimeout, ask: c.askConflicts}
	}
	if c.Index != nil {
		s.indices = &probe[indices]{rest: 2 * time.Second, timeout: askTimeout, ask: c.askIndices}
	}
	return s
}

type overview struct {
	Version    string              `json:"version"`
	Replica    string              `json:"replica"`
	Now        time.Time           `json:"now"`
	Processors []processor         `json:"processors"`
	Conflicts  *reading[conflicts] `json:"conflicts,omitempty"`
	Indices    *reading[indices]   `json:"indices,omitempty"`
}

type processor struct {
	Graph       graph                 `json:"graph"`
	Status      topology.Status       `json:"status"`
	Partitions  []partition           `json:"partitions"`
	DeadLetters *reading[deadLetters] `json:"deadLetters"`
}

// overview waits for no service, so the page stays up when they are down.
func (s *site) overview() overview {
	o := overview{
		Version: s.Version, Replica: s.Replica, Now: time.Now(), Processors: []processor{},
		Conflicts: s.conflicts.read(), Indices: s.indices.read(),
	}
	for _, g := range s.groups {
		status := g.Status()
		o.Processors = append(o.Processors, processor{g.graph, status, partitionsOf(status), g.letters.read()})
	}
	return o
}
