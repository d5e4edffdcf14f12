package admin

import (
	"context"
	"time"

	"github.com/lovoo/goka"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/topology"
)

const (
	askTimeout  = 5 * time.Second
	scanTimeout = time.Minute
)

// site is the state behind the topology page.
type site struct {
	Config
	groups []*group
}

type group struct {
	Running
	graph   graph
	letters *probe[deadLetters]
	summary *probe[processors.Summary]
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
	for _, runner := range c.Projections {
		// The declaration that the processor is built from, so that it can be drawn while Kafka is down.
		declared := runner.Group.Graph(func(goka.Context, any) {})
		s.groups = append(s.groups, &group{
			Running: runner,
			graph: graph{
				Group: string(declared.Group()), Source: runner.Group.Source, Inputs: declared.InputStreams().Topics(),
				Table: declared.GroupTable().Topic(), Outputs: declared.OutputStreams().Topics(),
			},
			letters: &probe[deadLetters]{rest: 5 * time.Second, timeout: scanTimeout, ask: func(ctx context.Context) (deadLetters, error) {
				return c.askDeadLetters(ctx, runner.Runner)
			}},
			summary: &probe[processors.Summary]{rest: 2 * time.Second, timeout: askTimeout, ask: runner.Summarize},
		})
	}
	return s
}

type overview struct {
	Version    string      `json:"version"`
	Replica    string      `json:"replica"`
	Now        time.Time   `json:"now"`
	Processors []processor `json:"processors"`
}

type processor struct {
	Graph       graph                        `json:"graph"`
	Status      topology.Status              `json:"status"`
	Partitions  []partition                  `json:"partitions"`
	DeadLetters *reading[deadLetters]        `json:"deadLetters"`
	Summary     *reading[processors.Summary] `json:"summary"`
	Healing     heal.Status                  `json:"healing"`
}

// overview waits for no service, so the page stays up when they are down.
func (s *site) overview() overview {
	o := overview{Version: s.Version, Replica: s.Replica, Now: time.Now(), Processors: []processor{}}
	for _, g := range s.groups {
		status, healing := g.status()
		o.Processors = append(o.Processors, processor{g.graph, status, partitionsOf(status), g.letters.read(), g.summary.read(), healing})
	}
	return o
}
