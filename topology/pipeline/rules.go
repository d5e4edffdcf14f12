package pipeline

import (
	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// Rules say what an event means for one projection. They are pure, and leave every write to the pipeline.
type Rules struct {
	telemetry.Profile
	Batching sinks.Batching

	// Screen ends the events that never reach the table, and leaves the rest Pending. It may strip the event.
	Screen func(e *events.Event) sinks.Result
	// Decide judges a screened event against the user's row, which it may change.
	Decide func(e *events.Event, at Place, row *tables.Row) Decision
	// Locate completes a change whose intent has sinks.Moved, from the row as it is just before the write.
	Locate func(c *sinks.Change, row *tables.Row)
}

// Place is where an event stood in the source topic.
type Place struct {
	Offset   int64
	Redriven bool
}

// Decision is what must be written for one event.
type Decision struct {
	// Skipped says why nothing is. Where it is Pending, the event's user goes to the sink with Intent.
	Skipped sinks.Outcome
	Intent  sinks.Intent
	// SaveRow asks for the row to be written to the table.
	SaveRow bool
}
