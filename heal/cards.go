package heal

import (
	"context"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/crm"
	"github.com/usersync/usersync/sinks/elastic"
)

// Cards returns the projection on the CRM's client cards.
func Cards(sink *crm.Sink) Projection { return cards{sink} }

type cards struct{ crm *crm.Sink }

func (cards) newReport() *Report { return newReport(CardsProjection, CardKinds) }

func (x cards) prepare(ctx context.Context) error {
	_, err := x.crm.Cards(ctx, nil)
	return err
}

func (x cards) screen(ctx context.Context, page identity.Page, e *examination) error {
	ids := make([]uuid.UUID, len(page.Users))
	for i := range page.Users {
		ids[i] = page.Users[i].ID
	}
	read := x.crm.Cards
	if e.Cause == Pass { // which takes a search document that differs for an edit
		read = x.crm.BareCards
	}
	byUser, err := groupCards(read(ctx, ids))
	if err != nil {
		return err
	}
	orphans, err := x.crm.CardsOfOthers(ctx, page.After, page.Last, ids)
	if err != nil {
		return err
	}
	var (
		unversioned int
		stored      int64
		excused     []Finding
	)
	for i := range page.Users {
		u := &page.Users[i]
		if u.Version < 1 {
			unversioned += len(byUser[u.ID])
			continue
		}
		stored += int64(len(byUser[u.ID]))
		if findings := judgeCards(u, byUser[u.ID]); len(e.drift(findings)) == 0 {
			excused = append(excused, excuses(findings)...)
		} else {
			e.suspect(u)
		}
	}
	e.note(func(r *Report) {
		r.Expected, r.Stored = r.Expected+stored, r.Stored+stored
		r.Orphans, r.Unversioned = r.Orphans+orphans, r.Unversioned+unversioned
		for _, f := range excused {
			r.found(f)
		}
	})
	return nil
}

func groupCards(all []crm.Card, err error) (map[uuid.UUID][]crm.Card, error) {
	byUser := make(map[uuid.UUID][]crm.Card, len(all))
	for _, card := range all {
		byUser[card.UserID] = append(byUser[card.UserID], card)
	}
	return byUser, err
}

func (x cards) read(ctx context.Context, users []uuid.UUID) (judge, error) {
	byUser, err := groupCards(x.crm.Cards(ctx, users))
	return func(u *events.User) []Finding { return judgeCards(u, byUser[u.ID]) }, err
}

func (cards) place(u *events.User) (uuid.UUID, bool)       { return uuid.Nil(), crm.Unwritable(u) == nil }
func (x cards) sink() (sinks.Sink, sinks.Batching)         { return x.crm, crm.Batching }
func (cards) refresh(context.Context) error                { return nil }
func (cards) erases() bool                                 { return false }
func (cards) hasEditors() bool                             { return true }
func (cards) remove(context.Context, []elastic.Copy) error { return nil }

// judgeCards compares a user's live cards with the source. Cards outlive their user, so version 0 has no findings.
func judgeCards(u *events.User, cards []crm.Card) (findings []Finding) {
	if u.Version == 0 {
		return nil
	}
	for _, card := range cards {
		add := func(kind Kind, differs bool) {
			if differs {
				findings = append(findings, Finding{
					Kind: kind, User: u.ID, Card: card.ID, edit: kind == Name || kind == Phone || kind == SearchDocument, unrecorded: card.Unrecorded,
				})
			}
		}
		switch {
		case card.Version > u.Version && !card.Foreign:
			add(Ahead, true)
		case crm.Unwritable(u) != nil:
			add(Unwritable, true)
		case card.Foreign:
			add(Link, true)
		default:
			add(Name, card.FirstName != u.FirstName || card.MiddleName != u.MiddleName || card.LastName != u.LastName)
			add(Phone, card.Phone != u.Phone && card.AwaitedPhone != u.Phone)
			add(conflict, card.AwaitedPhone == u.Phone)
			add(Version, card.Version < u.Version)
			add(SearchDocument, !card.DocumentAgrees)
		}
	}
	return findings
}
