package main

import (
	"context"
	"time"
	"uuid"
)

type conflictsCmd struct {
	List conflictsListCmd `cmd:"" help:"List the cards whose new phone number is on another card of the same agency."`
}

type conflictsListCmd struct {
	Tenant uuid.UUID `placeholder:"ID" help:"Only this agency's conflicts."`
	Limit  int       `default:"1000" help:"How many to show, oldest first."`
	output
	eventSettings
	crmSettings
}

func (*conflictsListCmd) Help() string {
	return `A conflict closes by itself once the holder is deleted or given another number.

Examples:

	usersync conflicts list
	usersync conflicts list --tenant 7d9f2c1e-0000-4000-8000-000000000001 --json`
}

func (c *conflictsListCmd) Run(ctx context.Context, p *problems) error {
	cards := c.cards(ctx, p, c.mapping(p))
	if c.Limit < 1 {
		p.addLine("--limit must be above zero")
	}
	if err := p.err(); err != nil {
		return err
	}
	conflicts, total, err := cards.Conflicts(ctx, c.Tenant, c.Limit)
	if err != nil {
		return err
	}
	return show(c.output, conflicts, func(t *table) {
		if total == 0 {
			t.line("No open conflicts.")
			return
		}
		t.row("SINCE", "TENANT", "CARD", "USER", "PHONE", "HELD BY CARD")
		for _, k := range conflicts {
			holder := "nobody: closing"
			if k.Holder != nil {
				holder = k.Holder.String()
			}
			t.row(k.OpenedAt.UTC().Format(time.RFC3339), k.TenantID, k.ClientID, k.UserID, k.Phone, holder)
		}
		if total > len(conflicts) {
			t.line("%d more; raise --limit.", total-len(conflicts))
		}
	})
}
