package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/preview"
	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/topology"
)

type previewCmd struct {
	Newest int `default:"0" placeholder:"N" help:"Read only each partition's N newest records; 0 reads all."`
	output
	projectionSettings
	identitySettings
}

func (*previewCmd) Help() string {
	return `It reads the topic from its start, joins no group, writes nothing and needs no migration.
It exits 1 if most events would not be applied, or if the tables could not be written or read in full.

Examples:

	usersync preview
	usersync preview --newest 10000 --json`
}

type previewReport struct {
	*preview.Report
	Problems []finding `json:"problems"`
}

func (c *previewCmd) Run(ctx context.Context, p *problems) error {
	if c.Newest < 0 {
		p.addLine("--newest must not be negative")
	}
	run, projections := preview.New(c.rules(p)), c.projections(ctx, p, slog.Default(), c.source(ctx, p, &c.eventSettings))
	cluster, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	defer cluster.Close()

	// A table that does not fit is a finding: the events can be counted all the same.
	var blocked []error
	for _, projection := range projections {
		err := projection.Foresee(ctx, run)
		if err != nil && !errors.Is(err, host.ErrUnfit) {
			return err
		}
		blocked = append(blocked, unjoin(err)...)
	}

	partition := int32(-1)
	err = cluster.ReadSource(ctx, c.KafkaTopic, int64(c.Newest), func(record topology.SourceRecord) error {
		if record.Partition != partition {
			if err := run.Flush(ctx); err != nil {
				return err
			}
		}
		partition = record.Partition
		run.Add(record)
		return nil
	})
	if err != nil {
		return err
	}
	counts, alarms, err := run.Finish(ctx)
	if err != nil {
		return err
	}
	report := previewReport{Report: counts, Problems: failures("tables", blocked...)}
	report.Problems = append(report.Problems, failures("events", alarms...)...)
	if err := show(c.output, report, func(t *table) { report.print(t, c.KafkaTopic) }); err != nil || len(report.Problems) == 0 {
		return err
	}
	return errFindings
}

func (r *previewReport) print(t *table, topic string) {
	t.line("%s: %d records read; nothing was written.", topic, r.Records)
	for _, o := range r.Processors {
		t.line("")
		t.line("%s: %d events would be applied, for %d users; %d skipped as stale or repeated, %d ignored, %d refused",
			o.Processor, o.Applied, o.Users, o.Skipped, o.Ignored, o.Refused)
		for _, kind := range slices.Sorted(maps.Keys(o.IgnoredTypes)) {
			t.row("  ignored", o.IgnoredTypes[kind], kind)
		}
		for _, f := range o.Refusals {
			t.row("  refused", f.Count, fmt.Sprintf("%s, first at %d@%d: %s", f.Code, f.First.Partition, f.First.Offset, f.Reason))
		}
		for _, warning := range slices.Sorted(maps.Keys(o.Warnings)) {
			t.row("  warning", o.Warnings[warning], warning)
		}
	}
	t.line("")
	if r.Cards != nil {
		t.line("cards: %d would change name or phone, and %d more only their version; %d phone conflicts would open",
			r.Cards.Changed, r.Cards.Written-r.Cards.Changed, r.Cards.Conflicts)
		t.line("  The host's constraints and triggers were not tried.")
		if err := r.LoosePhones.Err(); err != nil {
			cause, step := remedy.Split(err)
			t.line("  %s.", cause)
			t.line("  remedy: %s", step)
		}
	}
	if d := r.Documents; d != nil {
		t.line("index: %d users would be found by a search, %d indexed as inactive, and %d have no document", d.Active, d.Inactive, d.None)
	}
	if len(r.NeverSent) > 0 {
		t.line("No event has %s.", strings.Join(r.NeverSent, ", "))
	}
	printFindings(t, r.Problems)
}
