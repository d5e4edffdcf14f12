package heal

import (
	"context"
	"slices"
	"strings"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/sinks/elastic/document"
)

// Index returns the projection behind a sink's serving alias.
func Index(sink *elastic.Sink) Projection { return index{sink} }

type index struct{ documents *elastic.Sink }

// FreshIndex is Index for one that only usersync has written. It reads the copies
// of a page only where their count or the sum of their digests is wrong, which
// would miss a document that was edited or rerouted by hand.
func FreshIndex(sink *elastic.Sink) Projection { return freshIndex{index{sink}} }

type freshIndex struct{ index }

func (x freshIndex) screen(ctx context.Context, page identity.Page, e *examination) error {
	var want elastic.Totals
	for i := range page.Users {
		if u := &page.Users[i]; u.InCompany() {
			want.Count, want.Digest = want.Count+1, want.Digest+document.Digest(u)
		}
	}
	got, err := x.documents.Totals(ctx, elastic.Between(page.After, page.Last))
	if err != nil {
		return err
	}
	if got != want {
		return x.index.screen(ctx, page, e)
	}
	e.note(func(r *Report) { r.Expected, r.Stored = r.Expected+want.Count, r.Stored+got.Count })
	return nil
}

func (index) newReport() *Report { return newReport(IndexProjection, IndexKinds) }

func (x index) prepare(ctx context.Context) error {
	if err := x.documents.Check(ctx); err != nil {
		return err
	}
	return x.refresh(ctx)
}

func (x index) refresh(ctx context.Context) error { return x.documents.RefreshServing(ctx) }

func (x index) screen(ctx context.Context, page identity.Page, e *examination) error {
	copies := make(map[uuid.UUID][]elastic.Copy, len(page.Users))
	for i := range page.Users {
		copies[page.Users[i].ID] = nil
	}
	var (
		expected, stored int64
		strays           []elastic.Copy
	)
	err := x.documents.Copies(ctx, elastic.Between(page.After, page.Last), func(c *elastic.Copy) (err error) {
		stored++
		id, isUser := c.User()
		known, inPage := copies[id]
		switch {
		case !isUser:
			if strays = append(strays, *c); len(strays) == chunkSize {
				err, strays = e.strays(ctx, strays), nil
			}
		case inPage:
			copies[id] = append(known, *c)
		default:
			e.suspect(&events.User{ID: id})
		}
		return err
	})
	if err != nil {
		return err
	}
	for i := range page.Users {
		u := &page.Users[i]
		if u.InCompany() {
			expected++
		}
		if len(e.drift(judgeCopies(u, copies[u.ID]))) > 0 {
			e.suspect(u)
		}
	}
	e.note(func(r *Report) { r.Expected, r.Stored = r.Expected+expected, r.Stored+stored })
	return e.strays(ctx, strays)
}

func (x index) read(ctx context.Context, users []uuid.UUID) (judge, error) {
	copies := make(map[uuid.UUID][]elastic.Copy, len(users))
	err := x.documents.Copies(ctx, elastic.Of(users), func(c *elastic.Copy) error {
		id, _ := c.User()
		copies[id] = append(copies[id], *c)
		return nil
	})
	return func(u *events.User) []Finding { return judgeCopies(u, copies[u.ID]) }, err
}

func (index) place(u *events.User) (uuid.UUID, bool) { return u.CompanyID, true }
func (x index) sink() (sinks.Sink, sinks.Batching)   { return x.documents, elastic.Batching }
func (index) erases() bool                           { return true }
func (index) hasEditors() bool                       { return false }

func (x index) remove(ctx context.Context, strays []elastic.Copy) error {
	return x.documents.Remove(ctx, strays)
}

// judgeCopies compares all of a user's copies with the source. Version 0 is a user whom the source lacks.
func judgeCopies(u *events.User, copies []elastic.Copy) []Finding {
	var kind Kind
	switch {
	case len(copies) == 0 && !u.InCompany():
		return nil
	case len(copies) == 0:
		kind = Missing
	case u.Version > 0 && slices.ContainsFunc(copies, func(c elastic.Copy) bool { return c.Version > u.Version }):
		kind = Ahead
	case !u.InCompany():
		kind = Extra
	case len(copies) > 1:
		kind = Duplicate
	case copies[0].Routing != u.CompanyID.String() || copies[0].Source.CompanyID != copies[0].Routing:
		kind = WrongCompany
	case !shows(&copies[0], u):
		kind = Stale
	default:
		return nil
	}
	return []Finding{{Kind: kind, User: u.ID, edit: kind == Stale && copies[0].Version == u.Version}}
}

// shows compares the stored fields, and the unstored ones through their checksum.
func shows(c *elastic.Copy, u *events.User) bool {
	s := &c.Source
	return c.Version == u.Version && s.Version == u.Version && s.UserID == c.ID && s.SchemaVersion == document.SchemaVersion &&
		strings.EqualFold(s.Type, u.Type) && strings.EqualFold(s.Status, u.Status) && s.IsActive == u.IsActive() &&
		s.Checksum == document.Checksum(u)
}
