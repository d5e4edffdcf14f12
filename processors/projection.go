// Package processors has the projections. Each is one value, with its name, group, rules and sink,
// and with what the commands and pages need of it. Everything else loops over a list of them.
package processors

import (
	"context"
	"log/slog"
	"strings"
	"time"
	"uuid"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/internal/preview"
	"github.com/usersync/usersync/topology"
	"github.com/usersync/usersync/topology/pipeline"
)

// All are the rules of every projection, for those who need no sink.
var All = []*pipeline.Rules{CRMRules, SearchRules}

// Projection is one view of the users that usersync keeps right.
type Projection struct {
	topology.Projection
	// Reference creates the host's own tables where they are absent, and Migrations what usersync adds.
	Reference, Migrations []Step
	// Checks are doctor's. Each list is run until a step of it fails.
	Checks [][]Step
	// Tasks returns what every replica does from time to time.
	Tasks func(Upkeep) []Task
	// Comparison tells how it differs from the source.
	Comparison heal.Projection

	// Foresee adds it to a preview, even when it returns a host.ErrUnfit.
	Foresee func(context.Context, *preview.Preview) error
	// Sample adds it to a preview that only counts events, once the Checks have passed.
	Sample func(*preview.Preview)
	// Summarize asks the sink what needs attention.
	Summarize func(context.Context) (Summary, error)
	// Targets returns what the sink holds for a user.
	Targets func(context.Context, uuid.UUID) ([]Target, error)
}

// Step is one named piece of a command.
type Step struct {
	Name string
	Run  func(context.Context) error
}

// Task is a Step that is repeated. It is safe for every replica to do at once.
type Task struct {
	Step
	Interval time.Duration
}

// Upkeep is what the tasks need of a replica.
type Upkeep struct {
	Log                           *slog.Logger
	Registry                      prometheus.Registerer
	SweepInterval, InboxRetention time.Duration
}

// Summary is a sink's part in `usersync status` and on the page. It holds no personal data, not even masked.
type Summary struct {
	*Conflicts
	*Indices
	// Problem is what keeps a sink that answers from being written.
	Problem error `json:"-"`
}

// Target is one of a sink's records for a user.
type Target struct {
	Kind string `json:"kind"`
	// ID is a card's, or says where a document is.
	ID      string `json:"id"`
	Version int64  `json:"version"`
	Masked  string `json:"masked,omitempty"`
	// Conflict is set on a card that waits for its number, which the card Holder has.
	Conflict bool   `json:"conflict,omitzero"`
	Holder   string `json:"holder,omitempty"`
}

// Mask returns as much of a name and a phone as support may see.
func Mask(first, last, phone string) string {
	return strings.TrimSpace(events.MaskName(first) + " " + events.MaskName(last) + " " + events.MaskPhone(phone))
}
