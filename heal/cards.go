package heal

import (
	"context"
	"slices"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/crm"
)

// Cards returns the projection on the CRM's client cards.
func Cards(sink *crm.Sink) Projection { return cards{sink} }

type cards struct{ sink *crm.Sink }

func (cards) newReport() *Report { return newReport(CardsProjection, CardKinds) }

func (x cards) prepare(ctx context.Context) error {
	_, err := x.sink.Cards(ctx, nil)
	return err
}

func (x cards) screen(ctx context.Context, page identity.Page, e *examination) error {
	ids := make([]uuid.UUID, len(page.Users))
	for i := range page.Users {
		ids[i] = page.Users[i].ID
	}
	byUser, err := x.byUser(ctx, ids)
	if err != nil {
		return err
	}
	orphans, err := x.sink.CardsOfOthers(ctx, page.After, page.Last, ids)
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
		if findings := judgeCards(u, byUser[u.ID]); !slices.ContainsFunc(findings, Finding.isDrift) {
			excused = append(excused, findings...)
		} else if err := e.suspect(ctx, u.ID); err != nil {
			return err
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

func (x cards) byUser(ctx context.Context, users []uuid.UUID) (map[uuid.UUID][]crm.Card, error) {
	all, err := x.sink.Cards(ctx, users)
	byUser := make(map[uuid.UUID][]crm.Card, len(all))
	for _, card := range all {
		byUser[card.UserID] = append(byUser[card.UserID], card)
	}
	return byUser, err
}

func (x cards) read(ctx context.Context, users []uuid.UUID) (judge, error) {
	byUser, err := x.byUser(ctx, users)
	return func(u *events.User) []Finding { return judgeCards(u, byUser[u.ID]) }, err
}

func (x cards) repair(ctx context.Context, users []difference) (again bool, err error) {
	for chunk := range slices.Chunk(users, crm.Batching.Size) {
		batch := make([]*sinks.Change, len(chunk))
		for i, d := range chunk {
			batch[i] = &sinks.Change{User: d.user, Intent: sinks.Reread}
		}
		if err := sinks.Deliver(ctx, sinks.WriteFunc(x.sink.Repair), batch, make([]sinks.Result, len(batch))); err != nil {
			return false, err
		}
	}
	return false, nil
}

// judgeCards compares a user's live cards with the source. Cards outlive their user, so version 0 has no findings.
func judgeCards(u *events.User, cards []crm.Card) (findings []Finding) {
	if u.Version == 0 {
		return nil
	}
	for _, card := range cards {
		add := func(kind Kind, differs bool) {
			if differs {
				findings = append(findings, Finding{Kind: kind, User: u.ID, Card: card.ID})
			}
		}
		switch {
		case card.Version > u.Version:
			add(Ahead, true)
		case crm.Unwritable(u) != nil:
			add(unwritable, true)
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
