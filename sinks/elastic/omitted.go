package elastic

import (
	"context"
	"slices"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// complete asks the source about the fields that events have left out, and fills them in.
// It returns the changes to write. One that cannot be completed is not among them, and gets its
// result from finish; a stand-in still clears the companies that its user is known to have left.
func (s *Sink) complete(ctx context.Context, batch []*sinks.Change) (writes []*sinks.Change, finish func(), err error) {
	var ids []uuid.UUID
	for _, c := range batch {
		if c.User.DependsOn(c.Omitted) {
			ids = append(ids, c.User.ID)
		}
	}
	if ids == nil {
		return batch, func() {}, nil
	}
	users, err := s.source.ByID(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	type stopped struct {
		change, standIn *sinks.Change
		result          sinks.Result
	}
	var all []stopped
	writes = slices.Clone(batch)
	for i, c := range batch {
		if !c.User.DependsOn(c.Omitted) {
			continue
		}
		source, company := users[c.User.ID], c.User.CompanyID
		completion := c.User.Complete(c.Omitted, &source)
		c.Lost = completion.Lost
		if completion.Unknown == 0 && !completion.Overtaken {
			if c.Omitted = (events.Omissions{}); company != uuid.Nil() && !c.User.InCompany() {
				c.Vacated = append(slices.Clip(c.Vacated), company)
			}
			continue
		}
		left := slices.DeleteFunc(slices.Clone(c.Vacated), func(id uuid.UUID) bool { return id == company })
		writes[i] = &sinks.Change{User: events.User{ID: c.User.ID, Version: c.User.Version}, Vacated: left}
		result := sinks.Result{Outcome: sinks.SkippedStale}
		if !completion.Overtaken {
			result = sinks.Result{Outcome: sinks.Failed, Fault: events.MissingField(completion.Unknown)}
		}
		all = append(all, stopped{c, writes[i], result})
	}
	return writes, func() {
		for _, stop := range all {
			if stop.standIn.Result.Outcome != sinks.Pending {
				stop.change.Result = stop.result
			}
		}
	}, nil
}
