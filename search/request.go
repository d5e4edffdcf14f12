package search

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/usersync/usersync/events"
)

// The limits on a Request.
const (
	MaxTermLength = 1000 // characters
	MaxWords      = 120
	MaxTypeLength = 64
	MaxTypes      = 20
	DefaultLimit  = 20
	MaxLimit      = 100
	// MaxSorted is the most users that can be put in the order of their names.
	MaxSorted = 50_000
)

// Order is how results are sorted.
type Order string

// The orders.
const (
	ByScore Order = "score"
	ByName  Order = "name"
)

// Request is one page of one search. Filters and the order are read in any letter case.
type Request struct {
	Term     string   // empty lists the active users
	Types    []string // any of them; none means all
	Statuses []string // likewise
	Sort     Order    // empty means ByScore
	Limit    int      // 0 means DefaultLimit
	Cursor   string   // NextCursor of the previous page of the same search
}

func (r *Request) normalize() error {
	r.Sort = cmp.Or(Order(strings.ToLower(string(r.Sort))), ByScore)
	switch {
	case utf8.RuneCountInString(r.Term) > MaxTermLength:
		return invalid(CodeTermTooLong, "the search term is longer than %d characters", MaxTermLength)
	case !utf8.ValidString(r.Term):
		return invalid(CodeInvalidTerm, "the search term is not UTF-8")
	case r.Limit < 0 || r.Limit > MaxLimit:
		return invalid(CodeInvalidLimit, "limit must be a whole number from 1 to %d", MaxLimit)
	case len(r.Types) > MaxTypes || slices.ContainsFunc(r.Types, isNoType):
		return invalid(CodeInvalidType, "type must be a user type's name of at most %d characters, and be given at most %d times", MaxTypeLength, MaxTypes)
	case slices.ContainsFunc(r.Statuses, func(status string) bool { return status != "" && events.KnownStatus(status) == "" }):
		return invalid(CodeInvalidStatus, "status must be one of %s", strings.Join(events.Statuses, ", "))
	case r.Sort != ByScore && r.Sort != ByName:
		return invalid(CodeInvalidSort, "sort must be %s or %s", ByScore, ByName)
	}
	r.Term, r.Limit = strings.TrimSpace(r.Term), cmp.Or(r.Limit, DefaultLimit)
	r.Types, r.Statuses = setOf(r.Types, strings.TrimSpace), setOf(r.Statuses, events.KnownStatus)
	return nil
}

func isNoType(name string) bool {
	return utf8.RuneCountInString(name) > MaxTypeLength || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl)
}

func setOf(values []string, spell func(string) string) (set []string) {
	for _, value := range values {
		if value = spell(value); value != "" {
			set = append(set, value)
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// admits repeats the index's filters on the source's row, which may be newer.
func (r *Request) admits(u *events.User) bool {
	among := func(values []string, value string) bool {
		return len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, value) })
	}
	return u.IsActive() && among(r.Statuses, u.Status) && among(r.Types, u.Type)
}
