package elastic

import (
	"bytes"
	"context"
	"fmt"
	"time"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks"
)

const (
	// maxHits is the engine's default limit on a page of results.
	maxHits = 10_000
	// refreshGap spaces the refreshes that lookups force, for each makes a small segment.
	refreshGap = 250 * time.Millisecond
)

// storedCopy is one copy of a user's document.
type storedCopy struct {
	Index   string                    `json:"_index"`
	ID      string                    `json:"_id"`
	Routing string                    `json:"_routing"`
	Version int64                     `json:"_version"`
	Source  struct{ Checksum string } `json:"_source"`
}

// needsLookup reports whether a change cannot be written without knowing the
// user's copies. On a single shard, indexing replaces a copy under any routing.
func needsLookup(c *sinks.Change, targets Layout) bool {
	if !c.Intent.Has(sinks.Unsure) {
		return false
	}
	for _, index := range targets {
		if index.Shards > 1 {
			return true
		}
	}
	return c.Intent.Has(sinks.Reread) || !c.User.InCompany()
}

// findCopies returns the copies, on every shard of the targets, of the users whose changes need them.
func (s *Sink) findCopies(ctx context.Context, targets Layout, batch []*sinks.Change) (map[uuid.UUID][]storedCopy, error) {
	var (
		ids    []uuid.UUID
		newest time.Time
		source = "false" // filtering _source makes the engine parse it
	)
	for _, c := range batch {
		if needsLookup(c, targets) {
			ids = append(ids, c.User.ID)
			if c.Intent.Has(sinks.Reread) {
				source = `["Checksum"]`
			}
			if c.Received.After(newest) {
				newest = c.Received
			}
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	if err := s.refreshAfter(ctx, targets, newest); err != nil {
		return nil, err
	}
	query := fmt.Appendf(nil, `{"_source":%s,"version":true,"sort":["_doc"],"track_total_hits":false,"query":%s}`, source, Of(ids))
	// Few users have a second copy, and a page costs the engine by its size.
	for _, size := range [...]int{min(2*len(ids)*len(targets), maxHits), maxHits} {
		found, err := call[struct {
			shardReport
			Hits struct{ Hits []storedCopy }
		}](ctx, s.transport, esapi.SearchRequest{
			Index: targets.names(), Body: bytes.NewReader(query), Size: &size, AllowPartialSearchResults: new(false),
			FilterPath: []string{"timed_out", "_shards.failed", "hits.hits._*"},
		})
		if err == nil {
			err = found.err()
		}
		if err != nil {
			return nil, err
		}
		if len(found.Hits.Hits) == size {
			continue
		}
		copies := make(map[uuid.UUID][]storedCopy, len(found.Hits.Hits))
		for _, stored := range found.Hits.Hits {
			id, _ := uuid.Parse(stored.ID) // it is one of the ids asked for
			copies[id] = append(copies[id], stored)
		}
		return copies, nil
	}
	return nil, &events.Fault{Cause: events.CauseRejected, Reason: "the user has more copies than one search returns"}
}

// refreshAfter makes sure that the targets have been refreshed since t, so
// that a search sees every copy written before then. Partitions share refreshes.
func (s *Sink) refreshAfter(ctx context.Context, targets Layout, t time.Time) error {
	select {
	case last := <-s.lastRefresh:
		defer func() { s.lastRefresh <- last }()
		if last.After(t) {
			return nil
		}
		if err := pause.For(ctx, refreshGap-time.Since(last)); err != nil {
			return err
		}
		started := time.Now()
		err := s.Refresh(ctx, targets.names()...)
		if err == nil {
			last = started
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Refresh makes all that was written to the indices searchable.
func (s *Sink) Refresh(ctx context.Context, indices ...string) error {
	report, err := call[shardReport](ctx, s.transport, esapi.IndicesRefreshRequest{Index: indices})
	if err != nil {
		return err
	}
	return report.err()
}

func (l Layout) names() []string {
	names := make([]string, len(l))
	for i, index := range l {
		names[i] = index.Name
	}
	return names
}
