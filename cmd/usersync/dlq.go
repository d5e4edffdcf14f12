package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/usersync/usersync/topology"
)

type dlqCmd struct {
	List    dlqListCmd    `cmd:"" help:"List the dead letters that wait for a person, masked."`
	Redrive dlqRedriveCmd `cmd:"" help:"Send dead letters back to the processor that refused them."`
}

type letterFilter struct {
	Processor string    `enum:",crm,search" default:"" placeholder:"crm|search" help:"One processor's letters instead of both."`
	Code      string    `help:"Only this error code, whole or without the processor's prefix."`
	User      uuid.UUID `placeholder:"ID" help:"Only this user's letters."`
	output
	eventSettings
	kafkaSettings
}

// each calls visit with every chosen processor's matching letters.
func (f *letterFilter) each(ctx context.Context, p *problems, visit func(*topology.Cluster, string, []topology.DeadLetter) error) error {
	rules := f.rules(p)
	cluster, err := f.connect(ctx, p)
	if err != nil {
		return err
	}
	defer cluster.Close()
	for _, processor := range processorNames(f.Processor) {
		letters, err := cluster.DeadLetters(ctx, f.group(processor), rules)
		if err != nil {
			return err
		}
		letters = slices.DeleteFunc(letters, func(l topology.DeadLetter) bool {
			return f.Code != "" && !strings.HasSuffix("_"+l.Code, "_"+strings.ToUpper(f.Code)) || f.User != uuid.Nil() && l.UserID != f.User
		})
		if err := visit(cluster, processor, letters); err != nil {
			return err
		}
	}
	return nil
}

type listedLetter struct {
	Processor string `json:"processor"`
	topology.DeadLetter
}

type dlqListCmd struct{ letterFilter }

func (*dlqListCmd) Help() string {
	return `Examples:

	usersync dlq list
	usersync dlq list --processor crm --code INVALID_PHONE --json`
}

func (c *dlqListCmd) Run(ctx context.Context, p *problems) error {
	listed := []listedLetter{}
	err := c.each(ctx, p, func(_ *topology.Cluster, processor string, letters []topology.DeadLetter) error {
		for _, letter := range letters {
			listed = append(listed, listedLetter{processor, letter})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return show(c.output, listed, func(t *table) {
		if len(listed) == 0 {
			t.line("No dead letters.")
			return
		}
		t.row("TIME", "SOURCE", "CODE", "USER", "VERSION", "NAME", "PHONE", "REASON")
		for _, l := range listed {
			t.row(l.Time.Format(time.RFC3339), fmt.Sprintf("%d@%d", l.Source.Partition, l.Source.Offset), l.Code, l.UserID, l.Version, l.Name, l.Phone, l.Message)
		}
	})
}

type dlqRedriveCmd struct {
	DryRun bool `help:"Count what would be sent, and send nothing."`
	letterFilter
}

func (*dlqRedriveCmd) Help() string {
	return `A redriven record passes the dedupe and never the version guard. One that fails again is listed again.

Examples:

	usersync dlq redrive --processor crm --code REJECTED --dry-run
	usersync dlq redrive --processor crm --code REJECTED`
}

type redriveReport struct {
	Processor string `json:"processor"`
	DryRun    bool   `json:"dryRun"`
	Redriven  int    `json:"redriven"`
	// Truncated letters hold too little to be sent again.
	Truncated int `json:"truncated"`
}

func (c *dlqRedriveCmd) Run(ctx context.Context, p *problems) error {
	var reports []redriveReport
	err := c.each(ctx, p, func(cluster *topology.Cluster, processor string, letters []topology.DeadLetter) (err error) {
		whole := slices.DeleteFunc(slices.Clone(letters), func(l topology.DeadLetter) bool { return l.Truncated })
		report := redriveReport{Processor: processor, DryRun: c.DryRun, Redriven: len(whole), Truncated: len(letters) - len(whole)}
		if !c.DryRun && len(whole) > 0 {
			if report.Redriven, err = cluster.Redrive(ctx, c.group(processor), whole); err != nil {
				return fmt.Errorf("after %d of %s's letters: %w", report.Redriven, processor, err)
			}
		}
		reports = append(reports, report)
		return nil
	})
	if err != nil {
		return err
	}
	return show(c.output, reports, func(t *table) {
		verb := "redriven"
		if c.DryRun {
			verb = "would be redriven"
		}
		for _, r := range reports {
			t.line("%s: %d %s", r.Processor, r.Redriven, verb)
			if r.Truncated > 0 {
				t.line("%s: %d are truncated and stay; the producer must send those users again", r.Processor, r.Truncated)
			}
		}
	})
}
