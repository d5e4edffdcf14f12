package search

import (
	"context"
	"errors"
	"fmt"
)

// Kind says whose fault an Error is.
type Kind int

// The kinds of Error.
const (
	Invalid     Kind = iota + 1 // the request is wrong
	Forbidden                   // the actor may not ask this
	Unavailable                 // the engine or the database failed; try again
	Overloaded                  // there are too many searches; try again
)

// The codes of Error.
const (
	CodeInvalidCompany    = "invalid_company_id"
	CodeInvalidTerm       = "invalid_search_term"
	CodeTermTooLong       = "search_term_too_long"
	CodeTooManyWords      = "too_many_words"
	CodeInvalidLimit      = "invalid_limit"
	CodeInvalidType       = "invalid_type"
	CodeInvalidStatus     = "invalid_status"
	CodeInvalidCursor     = "invalid_cursor"
	CodeInvalidSort       = "invalid_sort"
	CodeTooManyToSort     = "too_many_to_sort"
	CodePlatformOnly      = "platform_only"
	CodeNoScope           = "no_scope"
	CodeNoCompany         = "no_company"
	CodeMissingPermission = "missing_permission"
	CodeOtherCompany      = "other_company"
	CodeOverloaded        = "too_many_searches"
	CodeEngineUnavailable = "search_engine_unavailable"
	CodeSourceUnavailable = "identity_database_unavailable"
)

// Error is every error of this package. It is safe to log and to show: it
// wraps nothing, because engine and database errors quote the values they saw.
type Error struct {
	Kind    Kind
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

func invalid(code, format string, args ...any) *Error {
	return &Error{Invalid, code, fmt.Sprintf(format, args...)}
}

func forbidden(code, message string) *Error { return &Error{Forbidden, code, message} }

func unavailable(code, format string, args ...any) *Error {
	return &Error{Unavailable, code, fmt.Sprintf(format, args...)}
}

// noAnswer describes a call that failed before its service gave an answer.
func noAnswer(code, service string, err error) *Error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return unavailable(code, "%s did not answer in time", service)
	case errors.Is(err, context.Canceled):
		return unavailable(code, "the search was cancelled while waiting for %s", service)
	}
	return unavailable(code, "%s cannot be reached or gave an unreadable answer; run usersync doctor", service)
}
