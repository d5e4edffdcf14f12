package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/topology"
)

// askTimeout bounds one question to one service in status and doctor.
const askTimeout = 20 * time.Second

type statusCmd struct {
	output
	projectionSettings
}

func (*statusCmd) Help() string {
	return `Everything comes from the services, so it covers all replicas. What one service cannot tell is left out, with the reason.

Examples:

	usersync status
	usersync status --json | jq '.processors[].lag'`
}

type statusReport struct {
	Processors    []processorStatus `json:"processors"`
	OpenConflicts *int              `json:"openConflicts,omitempty"`
	Aliases       map[string]string `json:"aliases,omitempty"`
	Errors        []string          `json:"errors,omitempty"`
}

type processorStatus struct {
	Processor string `json:"processor"`
	topology.GroupState
	DeadLetters int `json:"deadLetters"`
}

func (c *statusCmd) Run(ctx context.Context, p *problems) error {
	report := statusReport{Processors: []processorStatus{}}
	kafka := c.kafka(p)
	questions := []job{func(ctx context.Context) error { return c.askKafka(ctx, kafka, &report) }}
	for _, projection := range c.projections(ctx, p, slog.Default(), noSource) {
		questions = append(questions, func(ctx context.Context) error {
			summary, err := projection.Summarize(ctx)
			if err != nil {
				return err
			}
			report.add(summary)
			return summary.Problem
		})
	}
	if err := p.err(); err != nil {
		return err
	}

	var failures error
	for _, ask := range questions {
		if err := withinAskTimeout(ctx, ask); err != nil {
			report.Errors, failures = append(report.Errors, err.Error()), errors.Join(failures, err)
		}
	}
	return errors.Join(show(c.output, report, func(t *table) { report.print(t, c.ESAlias) }), failures)
}

func withinAskTimeout(ctx context.Context, ask job) error {
	ctx, cancel := context.WithTimeoutCause(ctx, askTimeout, fmt.Errorf("no answer in %v", askTimeout))
	defer cancel()
	return ask(ctx)
}

func (c *statusCmd) askKafka(ctx context.Context, kafka topology.Kafka, report *statusReport) error {
	cluster, err := kafka.Connect(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	for _, name := range processorNames(c.Only) {
		state, err := cluster.GroupState(ctx, c.group(name))
		if err != nil {
			return err
		}
		letters, err := cluster.DeadLetters(ctx, c.group(name))
		if err != nil {
			return err
		}
		report.Processors = append(report.Processors, processorStatus{name, state, letters.Len()})
	}
	return nil
}

func (r *statusReport) add(summary processors.Summary) {
	if summary.Conflicts != nil {
		r.OpenConflicts = &summary.Total
	}
	if summary.Indices != nil {
		r.Aliases = map[string]string{}
		for _, alias := range summary.Aliases {
			r.Aliases[alias.Name] = alias.Index
		}
	}
}

func (r *statusReport) print(t *table, alias string) {
	for _, p := range r.Processors {
		t.line("%s: group %s is %s; replicas %d, lag %d, dead letters %d", p.Processor, p.Group, p.State, len(p.Members), p.Lag, p.DeadLetters)
		t.row("  PARTITION", "POSITION", "END", "LAG", "OWNER")
		for _, part := range p.Partitions {
			t.row(fmt.Sprint("  ", part.Partition), part.Position(), part.End, part.Lag, cmp.Or(part.Owner, "-"))
		}
		for _, part := range p.Partitions {
			if part.Gap != nil {
				t.line("  partition %d: %s", part.Partition, part.Gap.Err())
			}
			if part.Undecided > 0 {
				t.line("  partition %d: %d more records wait: %v", part.Partition, part.Undecided, topology.ErrOpenTransaction)
			}
		}
	}
	if r.OpenConflicts != nil {
		t.line("open phone conflicts: %d", *r.OpenConflicts)
	}
	for _, role := range [...]elastic.Role{elastic.Serving, elastic.Next, elastic.Previous} {
		if index, ok := r.Aliases[alias+string(role)]; ok {
			t.line("alias %s%s -> %s", alias, role, index)
		}
	}
}
