// Package search finds a company's users by name, phone or email. It is the
// only code that writes search queries. The index gives ids and scores; all
// that is shown, and who may be shown, comes from the identity database.
package search

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/events"
)

// The limits on a Request.
const (
	MaxTermLength = 256 // characters
	MaxWords      = 8   // a phone number counts as one
	MaxTypeLength = 64
	DefaultLimit  = 20
	MaxLimit      = 100
)

// Request is one page of one search.
type Request struct {
	Term   string // empty lists the company's active users
	Type   string // optional filter, in any letter case
	Status string // optional filter, in any letter case
	Limit  int    // 0 means DefaultLimit
	Cursor string // NextCursor of the previous page of the same search
}

// Page is what a search found, best first.
type Page struct {
	Items      []Item  `json:"items"`
	NextCursor *string `json:"nextCursor"` // nil on the last page
}

// Item is a user as the identity database has them now. Phone and email are
// masked unless the scope allows otherwise.
type Item struct {
	UserID      uuid.UUID `json:"userId"`
	Score       float32   `json:"score"`
	FirstName   string    `json:"firstName"`
	MiddleName  *string   `json:"middleName"`
	LastName    string    `json:"lastName"`
	PhoneNumber *string   `json:"phoneNumber"`
	Email       *string   `json:"email"`
	Type        string    `json:"type"`
	Status      string    `json:"status"`
	Stale       bool      `json:"stale"` // the index matched an older version of the user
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
	if scope.company == uuid.Nil() {
		return Page{}, forbidden(CodeNoScope, "a search needs a scope from Actor.Authorize")
	}
	if err := req.normalize(); err != nil {
		return Page{}, err
	}
	readings, err := parseTerm(req.Term)
	if err != nil {
		return Page{}, err
	}
	at, err := parseCursor(scope, req)
	if err != nil {
		return Page{}, err
	}
	if req.Term != "" && len(readings) == 0 {
		return Page{Items: []Item{}}, nil
	}
	page, err := s.fill(ctx, scope, req, readings, at)
	foundNobody := err == nil && len(page.Items) == 0 && page.NextCursor == nil
	if foundNobody && req.Cursor == "" && slices.ContainsFunc(readings, reading.canWiden) {
		return s.fill(ctx, scope, req, readings, position{Wide: true})
	}
	return page, err
}

// fill reads hits until the source has confirmed one more than a page, which
// proves that there is a next page, or until the hits run out. If the index
// lags so far that maxRounds are not enough, the page is short but has a cursor.
func (s *Searcher) fill(ctx context.Context, scope Scope, req Request, readings []reading, at position) (Page, error) {
	const maxRounds, laterBatch = 4, 250
	q := buildQuery(scope, req, readings, at.Wide)
	page := Page{Items: []Item{}}
	size := req.Limit + 1
	for range maxRounds {
		hits, err := s.engine.find(ctx, scope, q, at, size)
		if err != nil {
			return Page{}, err
		}
		users, err := s.confirm(ctx, scope, hits)
		if err != nil {
			return Page{}, err
		}
		for _, h := range hits {
			if user, ok := users[h.id]; ok && req.admits(&user) {
				if len(page.Items) == req.Limit {
					last := page.Items[req.Limit-1]
					page.NextCursor = position{at.Wide, last.Score, last.UserID}.cursor(scope, req)
					return page, nil
				}
				page.Items = append(page.Items, newItem(scope, h, &user))
			}
			at.Score, at.User = h.score, h.id
		}
		if len(hits) < size {
			return page, nil
		}
		size = laterBatch
	}
	page.NextCursor = at.cursor(scope, req)
	return page, nil
}

func (r *Request) normalize() error {
	switch {
	case utf8.RuneCountInString(r.Term) > MaxTermLength:
		return invalid(CodeTermTooLong, "the search term is longer than %d characters", MaxTermLength)
	case !utf8.ValidString(r.Term):
		return invalid(CodeInvalidTerm, "the search term is not UTF-8")
	case r.Limit < 0 || r.Limit > MaxLimit:
		return invalid(CodeInvalidLimit, "limit must be a whole number from 1 to %d", MaxLimit)
	case utf8.RuneCountInString(r.Type) > MaxTypeLength || !utf8.ValidString(r.Type) || strings.ContainsFunc(r.Type, unicode.IsControl):
		return invalid(CodeInvalidType, "type must be a user type's name, at most %d characters", MaxTypeLength)
	case r.Status != "" && events.KnownStatus(r.Status) == "":
		return invalid(CodeInvalidStatus, "status must be one of %s", strings.Join(events.Statuses, ", "))
	}
	r.Term, r.Status = strings.TrimSpace(r.Term), events.KnownStatus(r.Status)
	if r.Limit == 0 {
		r.Limit = DefaultLimit
	}
	return nil
}

// admits repeats the index's filters on the source's row, which may be newer.
func (r *Request) admits(u *events.User) bool {
	return u.IsActive() && (r.Status == "" || r.Status == u.Status) && (r.Type == "" || strings.EqualFold(r.Type, u.Type))
}

func newItem(scope Scope, h hit, u *events.User) Item {
	phone, email := u.Phone, u.Email
	if !scope.unmasked {
		phone, email = events.MaskPhone(phone), events.MaskEmail(email)
	}
	return Item{
		UserID: u.ID, Score: h.score,
		FirstName: u.FirstName, MiddleName: optional(u.MiddleName), LastName: u.LastName,
		PhoneNumber: optional(phone), Email: optional(email),
		Type: u.Type, Status: u.Status, Stale: h.version < u.Version,
	}
}

func optional(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
