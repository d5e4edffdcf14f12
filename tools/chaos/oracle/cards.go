package oracle

import (
	"context"
	_ "embed" // for the SQL
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

//go:embed cards.sql
var cardsSQL string

// card is a row of cards.sql. A part that is absent is zero.
type card struct {
	ID             string
	Ledger, Stored cardFields
	Text           cardText
	Conflict       conflict
}

type cardFields struct {
	Tenant, User, First, Middle, Last, Phone, Email, Comment string
	Version                                                  int64
	Deleted                                                  bool
}

type cardText struct{ Tenant, FullName, Digits, Email string }

type conflict struct {
	Tenant, User, Phone, Holder string
	Version                     int64
}

// CheckCards adds to v what is wrong in the CRM database.
func (s Site) CheckCards(ctx context.Context, truth *Truth, v *Verdict) error {
	rows, _ := s.DB.Query(ctx, cardsSQL)
	cards, err := pgx.CollectRows(rows, pgx.RowTo[card])
	if err != nil {
		return fmt.Errorf("read the cards: %w", err)
	}
	if v.compareCards(truth, cards); truth.fromSource {
		return nil
	}

	var user, regression string
	rows, _ = s.DB.Query(ctx, `select concat(user_id), format('card %s went from version %s to %s', card, was, became) from chaos.regressions`)
	_, err = pgx.ForEachRow(rows, []any{&user, &regression}, func() error {
		v.add(VersionWentDown, user, "%s", regression)
		return nil
	})
	return err
}

type number struct{ tenant, phone string }

func (v *Verdict) compareCards(truth *Truth, cards []card) {
	holders := map[number]string{}
	for _, c := range cards {
		if !c.Stored.Deleted {
			holders[number{c.Stored.Tenant, c.Stored.Phone}] = c.ID
		}
	}
	waitsFor := map[string]string{}
	for _, c := range cards {
		u := truth.users[c.Ledger.User]
		if truth.fromSource && c.Ledger.User != "" && (u == nil || u.card == nil) {
			continue
		}
		if holder := v.compareCard(c, u, holders); holder != "" {
			waitsFor[c.ID] = holder
		}
	}
	v.Checked.Cards, v.Checked.Conflicts = len(cards), len(waitsFor)

	// Each card of a ring has a holder to blame, yet all of them could have their numbers.
	for id, holder := range waitsFor {
		for steps := 0; holder != "" && holder != id && steps < len(waitsFor); steps++ {
			holder = waitsFor[holder]
		}
		if holder == id {
			v.add(WrongConflict, "", "card %s is in a ring of cards that wait for each other", id)
		}
	}
}

// compareCard returns the card that rightly keeps c from its number, if there is one.
func (v *Verdict) compareCard(c card, u *user, holders map[number]string) (holder string) {
	want, got := c.Ledger, c.Stored
	var (
		wantText     cardText
		wantConflict conflict
	)
	if u != nil && u.card != nil && !want.Deleted {
		s := u.card
		want.First, want.Middle, want.Last, want.Version, want.Phone = s.Name.FirstName, s.Name.MiddleName, s.Name.LastName, s.Version, s.PhoneNumber
		if other := holders[number{want.Tenant, want.Phone}]; other != "" && other != c.ID {
			holder, wantConflict = other, conflict{want.Tenant, want.User, want.Phone, other, want.Version}
			// Which earlier number it keeps depends on which snapshots were written.
			if want.Phone = c.Ledger.Phone; u.phones == nil || u.phones[got.Phone] {
				want.Phone = got.Phone
			}
		}
		wantText = cardText{want.Tenant, strings.TrimSpace(want.Last + " " + want.First + " " + want.Middle), strings.TrimPrefix(want.Phone, "+"), want.Email}
	}
	if want.Comment != "" {
		v.Checked.Comments++
	}

	switch {
	case got.Version < want.Version:
		v.add(LostUpdate, want.User, "card %s is at version %d, not %d", c.ID, got.Version, want.Version)
	case got.Comment != want.Comment:
		v.add(LostEdit, want.User, "card %s has comment %q, not %q", c.ID, got.Comment, want.Comment)
	case got != want:
		v.add(WrongCard, want.User, "card %s is %+v, not %+v", c.ID, got, want)
	case c.Text != wantText:
		v.add(WrongCard, want.User, "card %s has search document %+v, not %+v", c.ID, c.Text, wantText)
	case c.Conflict != wantConflict:
		v.add(WrongConflict, want.User, "card %s has conflict %+v, not %+v", c.ID, c.Conflict, wantConflict)
	}
	return holder
}
