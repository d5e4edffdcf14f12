package main

import (
	"context"
	"fmt"
	"strings"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/topology"
)

type dlqCmd struct {
	List    dlqListCmd    `cmd:"" help:"List the dead letters that wait for a person, masked."`
	Redrive dlqRedriveCmd `cmd:"" help:"Send dead letters back to the processor that refused them."`
	Dismiss dlqDismissCmd `cmd:"" help:"Take dead letters off the list without applying them."`
}

type letterFilter struct {
	Processor string    `enum:",crm,search" env:"USERSYNC_ONLY" default:"" placeholder:"crm|search" help:"One processor's letters instead of both."`
	Code      string    `help:"Only this error code, whole or without the processor's prefix."`
	User      uuid.UUID `placeholder:"ID" help:"Only this user's letters."`
	output
	eventSettings
	kafkaSettings
}

// each calls visit with every chosen processor's letters.
func (f *letterFilter) each(ctx context.Context, p *problems, visit func(processor string, letters topology.Letters, rules *events.Rules) error) error {
	rules := f.rules(p)
	cluster, err := f.connect(ctx, p)
	if err != nil {
		return err
	}
	defer cluster.Close()
	for _, processor := range processorNames(f.Processor) {
		letters, err := cluster.DeadLetters(ctx, f.group(processor))
		if err == nil {
			err = visit(processor, letters, rules)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *letterFilter) matches(l topology.DeadLetter) bool {
	return (f.Code == "" || strings.HasSuffix("_"+l.Code, "_"+strings.ToUpper(f.Code))) && (f.User == uuid.Nil() || l.UserID == f.User)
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
	list := newList(c.output, "No dead letters.", []any{"TIME", "SOURCE", "CODE", "USER", "VERSION", "NAME", "PHONE", "REASON"}, func(l listedLetter) []any {
		return []any{l.Time.Format(time.RFC3339), fmt.Sprintf("%d@%d", l.Source.Partition, l.Source.Offset), l.Code, l.UserID, l.Version, l.Name, l.Phone, l.Message}
	})
	err := c.each(ctx, p, func(processor string, letters topology.Letters, rules *events.Rules) error {
		return letters.Each(ctx, rules, func(letter topology.DeadLetter) error {
			if !c.matches(letter) {
				return nil
			}
			return list.add(listedLetter{processor, letter})
		})
	})
	if err != nil {
		return err
	}
	return list.end()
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
	err := c.each(ctx, p, func(processor string, letters topology.Letters, rules *events.Rules) (err error) {
		report := redriveReport{Processor: processor, DryRun: c.DryRun}
		chosen := func(l topology.DeadLetter) bool {
			switch {
			case !c.matches(l):
			case l.Truncated:
				report.Truncated++
			default:
				report.Redriven++
				return true
			}
			return false
		}
		if c.DryRun || letters.Len() == 0 {
			err = letters.Each(ctx, rules, func(l topology.DeadLetter) error { chosen(l); return nil })
		} else if sent, failure := letters.Redrive(ctx, rules, chosen); failure != nil {
			err = fmt.Errorf("after %d of %s's letters: %w", sent, processor, failure)
		}
		reports = append(reports, report)
		return err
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

type dlqDismissCmd struct {
	DryRun bool `help:"Count what would be dismissed, and change nothing."`
	letterFilter
}

func (*dlqDismissCmd) Help() string {
	return `A dismissed letter can no longer be redriven. It stays in its topic until retention ends.

Examples:

	usersync dlq dismiss --code UNREADABLE --dry-run
	usersync dlq dismiss --processor crm --user 7a3e5c10-91b4-4f6d-8c2a-0d5e6f708192`
}

type dismissReport struct {
	Processor string `json:"processor"`
	DryRun    bool   `json:"dryRun"`
	Dismissed int    `json:"dismissed"`
}

func (c *dlqDismissCmd) Run(ctx context.Context, p *problems) error {
	var reports []dismissReport
	err := c.each(ctx, p, func(processor string, letters topology.Letters, rules *events.Rules) error {
		report := dismissReport{Processor: processor, DryRun: c.DryRun}
		_, err := letters.Dismiss(ctx, rules, func(l topology.DeadLetter) bool {
			if !c.matches(l) {
				return false
			}
			report.Dismissed++
			return !c.DryRun
		})
		reports = append(reports, report)
		return err
	})
	if err != nil {
		return err
	}
	return show(c.output, reports, func(t *table) {
		verb := "dismissed"
		if c.DryRun {
			verb = "would be dismissed"
		}
		for _, r := range reports {
			t.line("%s: %d %s", r.Processor, r.Dismissed, verb)
		}
	})
}
