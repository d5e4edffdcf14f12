// Package elastic writes users' documents to the search index, and keeps the
// aliases in front of it. It uses only what Elasticsearch 8 and OpenSearch share.
package elastic

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/elastic/document"
)

// Batching keeps a bulk request to one or two megabytes.
var Batching = sinks.Batching{Size: 2000, Brief: 5 * time.Second, Pace: 100 * time.Millisecond}

// Source is the source of truth.
type Source interface {
	// ByID returns those of the users who exist.
	ByID(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]events.User, error)
}

// Sink is the search index behind an alias.
type Sink struct {
	// Replicas are those of a new index: a number, or a range for auto_expand_replicas. Empty leaves the mapping's own.
	Replicas string
	// Profile is that of a new index.
	Profile document.Profile

	transport esapi.Transport
	alias     string
	source    Source
	// lastRefresh holds the start of the last forced refresh. Whoever has taken it out may force the next.
	lastRefresh chan time.Time
}

// New returns a sink for the alias. Only Write uses the source.
func New(transport esapi.Transport, alias string, source Source) *Sink {
	s := &Sink{Profile: document.Full, transport: transport, alias: alias, source: source, lastRefresh: make(chan time.Time, 1)}
	s.lastRefresh <- time.Time{}
	return s
}

// Write implements sinks.Sink. It reads the aliases anew for every batch,
// which is all that a replica needs to follow a rebuild.
func (s *Sink) Write(ctx context.Context, batch []*sinks.Change) ([]sinks.Result, error) {
	targets, err := s.targets(ctx)
	if err != nil {
		return nil, err
	}
	batch, amend, err := s.complete(ctx, batch)
	if err != nil {
		return nil, err
	}
	results, err := s.write(ctx, targets, batch)
	if !hasStatus(err, http.StatusRequestEntityTooLarge) {
		return amend(results), err
	}
	if len(batch) == 1 && batch[0].User.InCompany() {
		// The new document will be a dead letter. Those under other companies must go all the same.
		departure := *batch[0]
		departure.User.CompanyID = uuid.Nil()
		if _, err := s.write(ctx, targets, []*sinks.Change{&departure}); err != nil {
			return nil, err
		}
	} else if len(batch) == 1 {
		return nil, err
	}
	return nil, faultTooLarge
}

var faultTooLarge = &events.Fault{Cause: events.CauseTooLarge, Reason: "the search engine, or a proxy before it, refuses the document's size"}

func (s *Sink) write(ctx context.Context, targets Layout, batch []*sinks.Change) ([]sinks.Result, error) {
	copies, err := s.findCopies(ctx, targets, batch)
	if err != nil {
		return nil, err
	}
	request := newBulk(len(batch) * len(targets))
	results := make([]sinks.Result, len(batch))
	for i, c := range batch {
		for _, target := range targets {
			if outcome := s.plan(request, i, c, target, copies[c.User.ID]); target.Role == Serving {
				results[i].Outcome = outcome
			}
		}
	}
	if err := request.send(ctx, s.transport); err != nil {
		return nil, err
	}
	if err := s.confirmTargets(ctx, targets, request.operations); err != nil {
		return nil, err
	}
	if err := s.explainConflicts(ctx, batch, request.operations); err != nil {
		return nil, err
	}

	var outage error
	retry := make([]bool, len(batch))
	for _, op := range request.operations {
		result, serving := &results[op.change], op.target.Role == Serving
		switch {
		case op.status == itemFailed:
			retry[op.change], outage = true, op.err
		case op.status == itemRefused:
			*result = sinks.Result{Outcome: sinks.Failed, Fault: &events.Fault{Cause: events.CauseRejected, Reason: op.err.Error()}}
		case serving && op.status == itemOutdated && !op.isDelete:
			result.Outcome = sinks.SkippedStale
		case serving && op.status == itemWritten && result.Outcome == sinks.NoMatch:
			result.Outcome = sinks.Deleted
		}
	}
	for i := range results {
		if retry[i] {
			results[i] = sinks.Result{}
		}
	}
	return results, outage
}

// plan adds the operations that leave one index with the change's document and
// no other copy, and returns the outcome to expect.
func (s *Sink) plan(request *bulk, i int, c *sinks.Change, target Index, copies []storedCopy) sinks.Outcome {
	u := &c.User
	home, outcome := "", sinks.NoMatch
	if u.InCompany() {
		home, outcome = u.CompanyID.String(), sinks.Updated
	}
	for _, stored := range copies {
		switch {
		case stored.Index != target.Name:
		case c.Intent.Has(sinks.Erase), c.Intent.Has(sinks.Lower) && stored.Version > u.Version:
			// A lower version passes only once the engine has forgotten this delete.
			request.delete(i, target, u, stored.Routing, max(stored.Version, u.Version), atLeast)
		case stored.Version > u.Version:
			outcome = sinks.SkippedStale
		case stored.Routing != home:
			// Safe at an equal version too: a copy that was seen is not the one that this change writes.
			request.delete(i, target, u, stored.Routing, u.Version, atLeast)
		case c.Intent.Has(sinks.Reread) && outcome == sinks.Updated && stored.Version == u.Version && stored.Source.Checksum == document.Checksum(u):
			outcome = sinks.SkippedDuplicate
		}
	}
	// These leave a marker even where there is no copy, against a former owner's write that is still on its way.
	for _, company := range c.Former {
		if c.Intent.Has(sinks.Erase) {
			request.delete(i, target, u, company.String(), u.Version, atLeast)
		} else if company != u.CompanyID {
			request.delete(i, target, u, company.String(), u.Version, above)
		}
	}
	if outcome == sinks.Updated {
		request.index(i, target, s.Alias(target.Role), u)
	}
	return outcome
}

// confirmTargets reads the aliases again where the results depend on them: a
// swap may have crossed the request, or the mapping may be why a document was refused.
func (s *Sink) confirmTargets(ctx context.Context, targets Layout, operations []operation) error {
	if len(targets) == 1 && !slices.ContainsFunc(operations, func(op operation) bool { return op.status == itemRefused }) {
		return nil
	}
	now, err := s.targets(ctx)
	if err == nil && !slices.Equal(now, targets) {
		return errors.New("the aliases changed during a write")
	}
	return err
}
