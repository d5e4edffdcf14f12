package crm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"uuid"

	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/internal/remedy"
)

// Check reports whether the schema, the policies and the privileges allow every write. It changes nothing.
func (s *Sink) Check(ctx context.Context) error {
	sql, err := s.bindMigrated(ctx)
	if err != nil {
		return err
	}
	d, err := s.describe(ctx)
	if err != nil {
		return err
	}
	if missing := d.missingIndexes(); len(missing) > 0 {
		return remedy.With(fmt.Errorf("%s has no index on %s", d.clients, missing[0].column), "run `usersync migrate`")
	}
	return errors.Join(append(d.unfilled(), s.tryStatements(ctx, sql))...)
}

// CheckLinks reports whether a new link would be noticed. Through a view, or where the mapping says none, that is the operator's choice.
func (s *Sink) CheckLinks(ctx context.Context) error {
	d, err := s.describe(ctx)
	switch {
	case err != nil:
		return err
	case !d.HasLinks() && !s.wants(d.clients, host.SyncedUser):
		return remedy.NotChecked("the cards have no column " + host.SyncedUser + ", and new links wait for the background pass")
	}
	_, err = s.NewLinks(ctx, 1)
	return err
}

// tryStatements runs the writes on no cards, which has the server check their names, types and privileges.
func (s *Sink) tryStatements(ctx context.Context, sql *statements) error {
	_, _, err := s.apply(ctx, sql, sql.apply, nil, false)
	if err == nil {
		err = s.write(ctx, sql, cardsQuery(sql.release, nil, new([]uuid.UUID)))
	}
	return postgres.Redact(err)
}

// unfilled names the columns that would fail a write, or go on matching a card's old name.
func (d dialect) unfilled() (problems []error) {
	for _, table := range [...]*host.Bound{d.clients, d.documents} {
		for _, c := range table.Unfilled() {
			step := "give its SQL as " + table.Role.Section + ".also." + c.Name + host.InMapping + ", which `usersync init` drafts"
			switch {
			case table.Role.Inserts && c.Required():
				problems = append(problems, host.Unfit(step, "column %s of %s is required, and nothing fills it", c.Name, table))
			case c.Type == "tsvector" && !slices.Contains(table.Hidden, c):
				problems = append(problems, host.Unfit(step+"; write '{"+c.Name+"}' there to leave it as it is",
					"column %s of %s is a search vector that nothing keeps current", c.Name, table))
			}
		}
	}
	return problems
}

// CheckPhones reports the cards whose numbers the conflict rule cannot compare. It reads every card.
func (s *Sink) CheckPhones(ctx context.Context) error {
	f, err := s.NewForecast(ctx)
	if err != nil {
		return err
	}
	loose, err := f.LoosePhones(ctx)
	if err != nil {
		return err
	}
	return loose.Err()
}

// LoosePhones are the live cards that have a number which is not written in E.164.
type LoosePhones struct {
	Count   int    `json:"count"`
	Example string `json:"exampleClientId,omitempty"`
}

// Err says what is wrong with them, or is nil if there are none.
func (l LoosePhones) Err() error {
	if l.Count == 0 {
		return nil
	}
	return remedy.With(fmt.Errorf("%d live cards, such as %s, have a phone that is not in E.164, so another card can be given the same number with no conflict", l.Count, l.Example),
		"rewrite those numbers in E.164, as docs/schema.md shows")
}
