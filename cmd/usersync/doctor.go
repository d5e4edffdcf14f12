package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/topology"
)

type doctorCmd struct {
	selection
	output
	eventSettings
	kafkaSettings
	crmSettings
	identitySettings
	engineSettings
}

func (*doctorCmd) Help() string {
	return `It changes nothing, and exits 1 if a check fails.

Examples:

	usersync doctor
	usersync doctor --only search --json`
}

type finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Error  string `json:"error,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

type examination struct {
	OK     bool      `json:"ok"`
	Checks []finding `json:"checks"`
}

// check runs one check and reports whether it passed. Joined errors each get a line.
func (e *examination) check(ctx context.Context, name string, run job) bool {
	err := withinAskTimeout(ctx, run)
	if err == nil {
		e.Checks = append(e.Checks, finding{Check: name, OK: true})
		return true
	}
	failures := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		failures = joined.Unwrap()
	}
	for _, failure := range failures {
		cause, step := remedy.Split(failure)
		e.Checks = append(e.Checks, finding{Check: name, Error: cause, Remedy: cmp.Or(step, "check that the service is healthy and can be reached from here")})
	}
	e.OK = false
	return false
}

func (c *doctorCmd) Run(ctx context.Context, p *problems) error {
	withCRM, withSearch := c.selected(p)
	type namedCheck struct {
		name string
		run  job
	}
	var checks []namedCheck
	kafka, rules := c.kafka(p), c.rules(p)
	if withCRM {
		checks = append(checks, namedCheck{"CRM database: credentials, schema and privileges", c.cards(ctx, p).Check})
	}
	if withSearch {
		index := c.index(p, nil)
		checks = append(checks,
			namedCheck{"identity database: credentials and " + c.IdentityUsersTable, c.users(ctx, p, rules).Check},
			namedCheck{"search engine: credentials, alias, mapping version and write access", index.CheckWritable})
	}
	if err := p.err(); err != nil {
		return err
	}

	exam := examination{OK: true}
	c.examineKafka(ctx, kafka, &exam)
	for _, check := range checks {
		exam.check(ctx, check.name, check.run)
	}
	err := show(c.output, exam, func(t *table) {
		for _, f := range exam.Checks {
			if f.OK {
				t.row("ok", f.Check)
				continue
			}
			t.row("FAIL", f.Check)
			t.row("", "cause:  "+f.Error)
			t.row("", "remedy: "+f.Remedy)
		}
	})
	if err == nil && !exam.OK {
		return errFindings
	}
	return err
}

func (c *doctorCmd) examineKafka(ctx context.Context, kafka topology.Kafka, exam *examination) {
	var cluster *topology.Cluster
	if !exam.check(ctx, "Kafka: connection and credentials", func(ctx context.Context) (err error) {
		cluster, err = kafka.Connect(ctx)
		return err
	}) {
		return
	}
	defer cluster.Close()
	for _, name := range processorNames(c.Only) {
		group := c.group(name)
		if !exam.check(ctx, "group "+group.Name+": topics, table partitions and compaction", func(context.Context) error { return cluster.CheckTopics(group) }) {
			continue
		}
		exam.check(ctx, "group "+group.Name+": offsets within retention", func(ctx context.Context) error {
			state, err := cluster.GroupState(ctx, group)
			failures := []error{err}
			for _, p := range state.Partitions {
				if p.Gap != nil {
					failures = append(failures, fmt.Errorf("partition %d: %w", p.Partition, p.Gap.Err()))
				}
			}
			return errors.Join(failures...)
		})
	}
}
