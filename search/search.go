// Package search finds a company's users by name, phone or email. It is the
// only code that writes search queries. The index gives ids and scores; all
// that is shown, and who may be shown, comes from the identity database.
package search

import (
	"context"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/events"
)

// Page is what a search found, best first.
type Page struct {
	Items      []Item  `json:"items"`
	Total      int     `json:"total"`      // how many users fit, on all pages
	NextCursor *string `json:"nextCursor"` // nil on the last page
}

// Item is a user as the identity database has them now. Phone and email are
// masked unless the scope allows otherwise.
type Item struct {
	UserID      uuid.UUID `json:"userId"`
	CompanyID   uuid.UUID `json:"companyId,omitzero"` // only in a search of every company
	Score       float32   `json:"score"`
	FirstName   string    `json:"firstName"`
	MiddleName  *string   `json:"middleName"`
	LastName    string    `json:"lastName"`
	PhoneNumber *string   `json:"phoneNumber"`
	Email       *string   `json:"email"`
	Type        string    `json:"type"`
	Status      string    `json:"status"`
	Stale       bool      `json:"stale"` // the index matched an older version of the user
	Guess       bool      `json:"guess"` // the match needed a typo or a dropped word
	Matched     []Match   `json:"matched"`
}

// Searcher is safe for concurrent use.
type Searcher struct {
	engine engine
	source Source
}

// New returns a Searcher over the index behind alias and the source. It makes no call to either.
func New(transport esapi.Transport, alias string, source Source) *Searcher {
	return &Searcher{engine{transport, alias}, source}
}

// Search returns one page. Its errors are of type *Error.
func (s *Searcher) Search(ctx context.Context, scope Scope, req Request) (Page, error) {
	if scope.company == uuid.Nil() && !scope.everywhere {
		return Page{}, forbidden(CodeNoScope, "a search needs a scope from Actor.Authorize")
	}
	if err := req.normalize(); err != nil {
		return Page{}, err
	}
	term, err := parseTerm(req.Term)
	if err != nil {
		return Page{}, err
	}
	at, err := parseCursor(scope, req)
	if err != nil {
		return Page{}, err
	}
	page, err := s.ask(ctx, scope, req, term, at)
	if foundNobody := err == nil && len(page.Items) == 0 && page.NextCursor == nil; foundNobody && req.Cursor == "" && req.Term != "" {
		return s.ask(ctx, scope, req, term, position{Wide: true})
	}
	return page, err
}

// round is one of a search's two questions: the plain one, or the wide guesses.
type round struct {
	*Searcher
	scope   Scope
	req     Request
	query   query
	matcher matcher
}

func (s *Searcher) ask(ctx context.Context, scope Scope, req Request, term term, at position) (Page, error) {
	plans := term.plans(at.Wide)
	if req.Term != "" && len(plans) == 0 {
		return Page{Items: []Item{}}, nil
	}
	r := round{s, scope, req, buildQuery(scope, req, plans), newMatcher(plans)}
	if req.Sort == ByName {
		return r.byName(ctx, at)
	}
	return r.byScore(ctx, at)
}

// byScore reads hits until the source has confirmed one more than a page, which
// proves that there is a next page, or until the hits run out. If the index
// lags so far that maxReads are not enough, the page is short but has a cursor.
func (r round) byScore(ctx context.Context, at position) (Page, error) {
	const maxReads, laterBatch = 4, 250
	page := Page{Items: []Item{}}
	size := r.req.Limit + 1
	for range maxReads {
		hits, total, err := r.engine.find(ctx, r.scope, r.query, at, size)
		if err != nil {
			return Page{}, err
		}
		users, err := r.confirm(ctx, hits)
		if err != nil {
			return Page{}, err
		}
		for _, h := range hits {
			if _, ok := users[h.id]; !ok {
				at.Dropped++
			} else if len(page.Items) == r.req.Limit {
				page.Total, page.NextCursor = max(total-int(at.Dropped), r.req.Limit+1), at.cursor(r.scope, r.req)
				return page, nil
			} else {
				page.Items = append(page.Items, r.item(h, users[h.id]))
			}
			at.Score, at.User = h.score, h.id
		}
		if page.Total = max(total-int(at.Dropped), len(page.Items)); len(hits) < size {
			return page, nil
		}
		size = laterBatch
	}
	page.NextCursor = at.cursor(r.scope, r.req)
	return page, nil
}

func (r round) item(h hit, u events.User) Item {
	phone, email := u.Phone, u.Email
	if !r.scope.unmasked {
		phone, email = events.MaskPhone(phone), events.MaskEmail(email)
	}
	item := Item{
		UserID: u.ID, Score: h.score,
		FirstName: u.FirstName, MiddleName: optional(u.MiddleName), LastName: u.LastName,
		PhoneNumber: optional(phone), Email: optional(email),
		Type: u.Type, Status: u.Status, Stale: h.version < u.Version,
	}
	if r.scope.everywhere {
		item.CompanyID = u.CompanyID
	}
	item.Matched, item.Guess = r.matcher.match(&u, r.scope.unmasked)
	return item
}

func optional(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
