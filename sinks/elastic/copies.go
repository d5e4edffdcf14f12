package elastic

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"time"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// scrollLife outlasts the pauses of a reader who repairs as it goes.
const scrollLife = 15 * time.Minute

// Copy is a document as the index stores it.
type Copy struct {
	ID      string `json:"_id"`
	Routing string `json:"_routing"`
	Version int64  `json:"_version"`
	Source  struct {
		UserID                 string `json:"UserId"`
		CompanyID              string `json:"CompanyId"`
		Type, Status, Checksum string
		IsActive               bool
		SchemaVersion          int
		Version                int64
	} `json:"_source"`
}

// User returns the id of the user whom the copy stands for, if its _id is one that this service could have written.
func (c *Copy) User() (uuid.UUID, bool) {
	id, err := uuid.Parse(c.ID)
	return id, err == nil && id.String() == c.ID
}

// Selection is a query for copies.
type Selection []byte

// Between selects by UserId, above after and up to last. uuid.Nil leaves an end
// open, and the open start includes documents without a UserId, so that ranges
// which follow each other cover the whole index.
func Between(after, last uuid.UUID) Selection {
	switch {
	case after == uuid.Nil() && last == uuid.Nil():
		return Selection(`{"match_all":{}}`)
	case after == uuid.Nil():
		return fmt.Appendf(nil, `{"bool":{"should":[{"range":{"UserId":{"lte":"%s"}}},{"bool":{"must_not":{"exists":{"field":"UserId"}}}}]}}`, last)
	case last == uuid.Nil():
		return fmt.Appendf(nil, `{"range":{"UserId":{"gt":"%s"}}}`, after)
	}
	return fmt.Appendf(nil, `{"range":{"UserId":{"gt":"%s","lte":"%s"}}}`, after, last)
}

// Of selects the users' copies by _id.
func Of(users []uuid.UUID) Selection {
	list, _ := json.Marshal(users) // a UUID always encodes
	return fmt.Appendf(nil, `{"ids":{"values":%s}}`, list)
}

// RefreshServing makes all that was written through the alias visible to Copies.
func (s *Sink) RefreshServing(ctx context.Context) error { return s.Refresh(ctx, s.alias) }

// Count returns how many documents the serving index has as of its last refresh, or 0 if there is none.
func (s *Sink) Count(ctx context.Context) (int64, error) {
	counted, err := call[struct{ Count int64 }](ctx, s.transport, esapi.CountRequest{Index: []string{s.alias}, IgnoreUnavailable: new(true)})
	if hasStatus(err, http.StatusServiceUnavailable) {
		return 0, nil // its shards are lost, which is a reason to rebuild
	}
	return counted.Count, err
}

// Totals are a number of documents and the sum of their document.Digest.
type Totals struct{ Count, Digest int64 }

// Totals adds up the selected copies in the engine, at a small part of the cost of reading them.
func (s *Sink) Totals(ctx context.Context, selection Selection) (Totals, error) {
	body := fmt.Appendf(nil, `{"size":0,"track_total_hits":true,"aggs":{"digest":{"sum":{"field":"Digest"}}},"query":%s}`, selection)
	answer, err := call[struct {
		shardReport
		Hits         struct{ Total struct{ Value int64 } }
		Aggregations struct{ Digest struct{ Value float64 } }
	}](ctx, s.transport, esapi.SearchRequest{Index: []string{s.alias}, Body: bytes.NewReader(body), AllowPartialSearchResults: new(false)})
	if err == nil {
		err = answer.err()
	}
	return Totals{answer.Hits.Total.Value, int64(answer.Aggregations.Digest.Value)}, err
}

type copiesPage struct {
	shardReport
	ScrollID string `json:"_scroll_id"`
	Hits     struct{ Hits []copyHit }
}

// copyHit is a Copy whose stored fields may have any JSON type, as a document written by hand can.
type copyHit struct {
	Copy
	Raw jsontext.Value `json:"_source"`
}

// Copies calls each for every selected copy, on any shard of the serving index.
func (s *Sink) Copies(ctx context.Context, selection Selection, each func(*Copy) error) error {
	// The engine copies an unfiltered _source byte for byte, and parses a filtered one.
	body := fmt.Appendf(nil, `{"size":%d,"version":true,"sort":["_doc"],"query":%s}`, maxHits, selection)
	search := esapi.SearchRequest{Index: []string{s.alias}, Body: bytes.NewReader(body), AllowPartialSearchResults: new(false)}
	page, err := s.copiesPage(ctx, search)
	if len(page.Hits.Hits) == maxHits {
		// One page is not enough, which is rare. A scroll is the paging that both engines share.
		search.Body, search.Scroll = bytes.NewReader(body), scrollLife
		page, err = s.copiesPage(ctx, search)
		defer func(scroll string) {
			_, _ = call[struct{}](ctx, s.transport, esapi.ClearScrollRequest{Body: scrollBody(scroll)}) // it expires otherwise
		}(page.ScrollID)
	}
	for err == nil {
		for i := range page.Hits.Hits {
			hit := &page.Hits.Hits[i]
			if json.Unmarshal(hit.Raw, &hit.Source, anyCase) != nil {
				hit.Source.Checksum = "" // so it matches nobody
			}
			if err := each(&hit.Copy); err != nil {
				return err
			}
		}
		if len(page.Hits.Hits) < maxHits {
			return nil
		}
		page, err = s.copiesPage(ctx, esapi.ScrollRequest{Body: scrollBody(page.ScrollID), Scroll: scrollLife})
	}
	return err
}

func scrollBody(id string) *bytes.Reader {
	return bytes.NewReader(fmt.Appendf(nil, `{"scroll_id":%s}`, quoted(id)))
}

func (s *Sink) copiesPage(ctx context.Context, request esapi.Request) (copiesPage, error) {
	page, err := call[copiesPage](ctx, s.transport, request)
	if err == nil {
		err = page.err()
	}
	return page, err
}

// Remove deletes copies that stand for no user from the serving index.
func (s *Sink) Remove(ctx context.Context, copies []Copy) error {
	request := newBulk(0)
	for i, c := range copies {
		// Without a version, a delete creates no index where the alias has gone.
		request.body = fmt.Appendf(request.body, `{"delete":{"_index":%s,"_id":%s,"routing":%s}}`+"\n",
			quoted(s.alias), quoted(c.ID), quoted(c.Routing))
		request.operations = append(request.operations, operation{change: i, isDelete: true})
	}
	return request.sendAll(ctx, s.transport)
}

// sendAll is send, and fails if the engine was at fault for any item.
func (b *bulk) sendAll(ctx context.Context, transport esapi.Transport) error {
	err := b.send(ctx, transport)
	for _, op := range b.operations {
		if op.status == itemFailed {
			return op.err
		}
	}
	return err
}
