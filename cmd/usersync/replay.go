package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/topology"
)

type replayCmd struct {
	Processor string `required:"" enum:"crm,search" placeholder:"crm|search" help:"Processor to move back."`
	From      string `placeholder:"TIME" help:"A time such as 2027-01-02T10:00:00Z, a date, or an age such as 2h; UTC unless it has a zone. By default the start."`
	DryRun    bool   `help:"Show the new offsets and change nothing."`
	output
	kafkaSettings
}

func (*replayCmd) Help() string {
	return `Stop the processor on every replica, replay, and start it again. Only each user's newest snapshot is applied.

Examples:

	usersync replay --processor crm
	usersync replay --processor search --from 2h --dry-run`
}

type replayReport struct {
	Group      string            `json:"group"`
	DryRun     bool              `json:"dryRun"`
	Records    int64             `json:"records"`
	Partitions []topology.Rewind `json:"partitions"`
}

func (c *replayCmd) Run(ctx context.Context, p *problems) error {
	from, readable := events.ParseTime(c.From)
	if age, err := time.ParseDuration(strings.TrimPrefix(c.From, "-")); err == nil {
		from = time.Now().Add(-age)
	} else if !readable {
		p.addLine(fmt.Sprintf("--from is %q: give a time such as 2027-01-02T10:00:00Z, a date such as 2027-01-02, or an age such as 2h", c.From))
	}
	cluster, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	defer cluster.Close()

	group := c.group(c.Processor)
	report := replayReport{Group: group.Name, DryRun: c.DryRun}
	if report.Partitions, err = cluster.Replay(ctx, group, from, c.DryRun); err != nil {
		return err
	}
	for _, r := range report.Partitions {
		report.Records += r.From - r.To
	}
	return show(c.output, report, func(t *table) {
		t.row("PARTITION", "FROM", "TO")
		for _, r := range report.Partitions {
			t.row(r.Partition, r.From, r.To)
		}
		if c.DryRun {
			t.line("Dry run: group %s would read %d records again.", group.Name, report.Records)
		} else {
			t.line("Group %s will read %d records again once it is started.", group.Name, report.Records)
		}
	})
}
