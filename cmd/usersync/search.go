package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"uuid"

	"github.com/usersync/usersync/search"
)

type searchCmd struct {
	Company uuid.UUID    `required:"" placeholder:"ID" help:"Company to search in."`
	Term    []string     `arg:"" optional:"" help:"A name, phone or email, however typed. Without one, the company is listed."`
	Type    []string     `help:"Only users of these types."`
	Status  []string     `help:"Only users of these statuses."`
	Sort    search.Order `default:"score" help:"score or name."`
	Limit   int          `default:"20" help:"Results on a page."`
	Cursor  string       `help:"Where the previous page ended."`
	Unmask  bool         `help:"Show phones and emails in full."`
	output
	eventSettings
	identitySettings
	engineSettings
}

func (*searchCmd) Help() string {
	return `Examples:

	usersync search --company c0a80101-0000-4000-8000-000000000001 щукина юля
	usersync search --company c0a80101-0000-4000-8000-000000000001 --json 4567`
}

func (c *searchCmd) Run(ctx context.Context, p *problems) error {
	searcher := search.New(c.transport(p), c.ESAlias, c.users(ctx, p, &c.eventSettings))
	if err := p.err(); err != nil {
		return err
	}
	// Whoever has the databases' credentials can read all of it anyway.
	scope, err := search.Actor{Platform: true, CanView: true, CanManage: c.Unmask}.Authorize(c.Company)
	var page search.Page
	if err == nil {
		page, err = searcher.Search(ctx, scope, search.Request{Term: strings.Join(c.Term, " "), Types: c.Type, Statuses: c.Status, Sort: c.Sort, Limit: c.Limit, Cursor: c.Cursor})
	}
	if refusal, ok := errors.AsType[*search.Error](err); ok && refusal.Kind == search.Invalid {
		p.addLine(refusal.Message)
		return p
	}
	if err != nil {
		return err
	}
	return show(c.output, page, func(t *table) {
		if len(page.Items) == 0 {
			t.line("Nobody found.")
			return
		}
		t.row("USER", "NAME", "PHONE", "EMAIL", "TYPE", "STATUS", "SCORE")
		for _, item := range page.Items {
			score := fmt.Sprintf("%.1f", item.Score)
			if item.Guess {
				score += " (guess)"
			}
			if item.Stale {
				score += " (stale)"
			}
			t.row(item.UserID, fullName(item), orEmpty(item.PhoneNumber), orEmpty(item.Email), item.Type, item.Status, score)
		}
		if page.NextCursor != nil {
			t.line("%d in all. More: --cursor %s", page.Total, *page.NextCursor)
		}
	})
}

func fullName(item search.Item) string {
	return strings.TrimSpace(item.LastName + " " + item.FirstName + " " + orEmpty(item.MiddleName))
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
