package elastic

import (
	"context"
	"slices"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// complete asks the source about the fields that events have left out, and returns the changes to write with
// those filled in, and a function that amends their results. One that cannot be completed has a
// stand-in, which still clears the companies that its user is known to have left.
func (s *Sink) complete(ctx context.Context, batch []*sinks.Change) (_ []*sinks.Change, amend func([]sinks.Result) []sinks.Result, _ error) {
	var ids []uuid.UUID
	for _, c := range batch {
		if c.User.DependsOn(c.Omitted) {
			ids = append(ids, c.User.ID)
		}
	}
	if ids == nil {
		return batch, func(results []sinks.Result) []sinks.Result { return results }, nil
	}
	users, err := s.source.ByID(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	writes, completions := slices.Clone(batch), make([]events.Completion, len(batch))
	for i, original := range batch {
		if !original.User.DependsOn(original.Omitted) {
			continue
		}
		c, source, company := new(*original), users[original.User.ID], original.User.CompanyID
		writes[i], completions[i] = c, c.User.Complete(c.Omitted, &source)
		switch {
		case completions[i].Unknown != 0 || completions[i].Overtaken:
			left := slices.DeleteFunc(slices.Clone(c.Former), func(id uuid.UUID) bool { return id == company })
			*c = sinks.Change{User: events.User{ID: c.User.ID, Version: c.User.Version}, Former: left}
		case company != uuid.Nil() && !c.User.InCompany():
			c.Former = append(slices.Clip(c.Former), company)
		}
	}
	return writes, func(results []sinks.Result) []sinks.Result {
		for i := range results {
			switch r, completion := &results[i], completions[i]; {
			case r.Outcome == sinks.Pending:
			case completion.Overtaken:
				*r = sinks.Result{Outcome: sinks.SkippedStale}
			case completion.Unknown != 0:
				*r = sinks.Result{Outcome: sinks.Failed, Fault: events.MissingField(completion.Unknown), Lost: completion.Lost}
			default:
				r.Lost = completion.Lost
			}
		}
		return results
	}, nil
}
