package telemetry

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// Profile is what is particular to one projection in metrics and logs.
type Profile struct {
	// Name is how commands, logs and metric labels call it.
	Name string
	// Prefix starts its metric names and, in upper case, its error codes.
	Prefix   string
	Counters []Counter
	// Detail returns what an outcome's log line says beyond the ids. It masks personal data.
	Detail func(*sinks.Change, *sinks.Result) []slog.Attr
	// Partial is the warning for a change whose result has partial targets, and PartialDetail what that says.
	Partial       string
	PartialDetail func(*sinks.Change, *sinks.Result) []slog.Attr
}

// Counter is a metric that counts either the records with a Note, or what Of finds in each result.
type Counter struct {
	Suffix, Help string
	Note         events.Note
	Of           func(*sinks.Result) int
}

// Code returns the error code of a cause: CRM_IDENTITY_SYNC_INVALID_PHONE.
func (p *Profile) Code(cause events.Cause) string {
	return strings.ToUpper(p.Prefix) + "_" + string(cause)
}

// SinkCause is the inverse of Code for the causes that a sink finds.
func (p *Profile) SinkCause(code string) (cause events.Cause, ok bool) {
	cause = events.Cause(strings.TrimPrefix(code, p.Code("")))
	return cause, slices.Contains(events.SinkCauses, cause)
}
