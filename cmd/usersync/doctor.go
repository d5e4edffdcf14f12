package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/usersync/usersync/internal/preview"
	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/topology"
)

type doctorCmd struct {
	output
	replicationSettings
	projectionSettings
	identitySettings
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
	// NotChecked says why there was nothing to look at.
	NotChecked string `json:"notChecked,omitempty"`
	Advice     string `json:"advice,omitempty"`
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
	if unchecked, ok := errors.AsType[remedy.NotChecked](err); ok {
		e.Checks = append(e.Checks, finding{Check: name, OK: true, NotChecked: string(unchecked)})
		return true
	}
	if advice, ok := errors.AsType[remedy.Advice](err); ok {
		e.Checks = append(e.Checks, finding{Check: name, OK: true, Advice: string(advice)})
		return true
	}
	e.Checks, e.OK = append(e.Checks, failures(name, unjoin(err)...)...), false
	return false
}

// unjoin returns the errors that err joins, however deep, or err alone.
func unjoin(err error) (all []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			all = append(all, unjoin(one)...)
		}
	} else if err != nil {
		all = append(all, err)
	}
	return all
}

func failures(check string, errs ...error) []finding {
	findings := []finding{}
	for _, failure := range errs {
		cause, step := remedy.Split(failure)
		findings = append(findings, finding{Check: check, Error: cause, Remedy: cmp.Or(step, "check that the service is healthy and can be reached from here")})
	}
	return findings
}

func printFindings(t *table, findings []finding) {
	for _, f := range findings {
		switch {
		case f.NotChecked != "":
			t.row("-", f.Check+": not checked, since "+f.NotChecked)
		case f.Advice != "":
			t.row("ok", f.Check)
			t.row("", "note:   "+f.Advice)
		case f.OK:
			t.row("ok", f.Check)
		default:
			t.row("FAIL", f.Check)
			t.row("", "cause:  "+f.Error)
			t.row("", "remedy: "+f.Remedy)
		}
	}
}

func (c *doctorCmd) Run(ctx context.Context, p *problems) error {
	kafka, replication, sample := c.kafka(p), c.replication(p), preview.New(c.rules(p))
	projections := c.projections(ctx, p, slog.Default(), c.source(ctx, p, &c.eventSettings))
	if err := p.err(); err != nil {
		return err
	}

	exam := examination{OK: true}
	cluster := c.examineKafka(ctx, kafka, replication, &exam)
	for _, projection := range projections {
		passed := true
		for _, steps := range projection.Checks {
			passed = !slices.ContainsFunc(steps, func(s processors.Step) bool { return !exam.check(ctx, s.Name, s.Run) }) && passed
		}
		if passed {
			projection.Sample(sample)
		} else {
			sample.With(projection.Rules)
		}
	}
	if cluster != nil {
		defer cluster.Close()
		exam.check(ctx, "topic "+c.KafkaTopic+": the newest events are understood", func(ctx context.Context) error {
			return examineEvents(ctx, cluster, c.KafkaTopic, sample)
		})
	}
	err := show(c.output, exam, func(t *table) { printFindings(t, exam.Checks) })
	if err == nil && !exam.OK {
		return errFindings
	}
	return err
}

func examineEvents(ctx context.Context, cluster *topology.Cluster, topic string, sample *preview.Preview) error {
	records, err := cluster.Newest(ctx, topic, sampleSize)
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return remedy.NotChecked("it has no records")
	}
	for _, record := range records {
		sample.Add(record)
	}
	_, problems, err := sample.Finish(ctx)
	return errors.Join(append(problems, err)...)
}

// examineKafka returns the connection, or nil if there is none.
func (c *doctorCmd) examineKafka(ctx context.Context, kafka topology.Kafka, replication int16, exam *examination) (cluster *topology.Cluster) {
	if !exam.check(ctx, "Kafka: connection and credentials", func(ctx context.Context) (err error) {
		cluster, err = kafka.Connect(ctx)
		return err
	}) {
		return nil
	}
	for _, name := range processorNames(c.Only) {
		group := c.group(name)
		if !exam.check(ctx, "group "+group.Name+": topics, table partitions and compaction", func(context.Context) error { return cluster.CheckTopics(group) }) {
			continue
		}
		exam.check(ctx, "group "+group.Name+": replicas of its topics", func(context.Context) error { return cluster.CheckReplication(group, replication) })
		exam.check(ctx, "group "+group.Name+": offsets within retention", func(ctx context.Context) error {
			state, err := cluster.GroupState(ctx, group)
			gaps := []error{err}
			for _, p := range state.Partitions {
				if p.Gap != nil {
					gaps = append(gaps, fmt.Errorf("partition %d: %w", p.Partition, p.Gap.Err()))
				}
			}
			return errors.Join(gaps...)
		})
	}
	return cluster
}
