package search

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/sinks/elastic"
)

// engine runs queries against the index.
type engine struct {
	transport esapi.Transport
	alias     string
}

type hit struct {
	id      uuid.UUID
	score   float32
	version int64
}

type searchBody struct {
	Query query               `json:"query"`
	Size  int                 `json:"size"`
	Sort  []map[string]string `json:"sort"`
	After *sortValues         `json:"search_after,omitempty"`
	// The id is a sort value and the version a doc value, so the engine need
	// not decompress any stored document.
	StoredFields   string   `json:"stored_fields"`
	DocValueFields []string `json:"docvalue_fields"`
	TrackTotalHits bool     `json:"track_total_hits"`
}

// sortValues is the engine's [score, UserId].
type sortValues struct {
	score float32
	user  uuid.UUID
}

func (v sortValues) MarshalJSON() ([]byte, error) { return json.Marshal([]any{v.score, v.user}) }

func (v *sortValues) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&v.score, &v.user})
}

type searchAnswer struct {
	TimedOut bool `json:"timed_out"`
	Shards   struct {
		Total, Successful, Failed int
	} `json:"_shards"`
	Hits struct {
		Total struct{ Value int }
		Hits  []struct {
			Sort   sortValues
			Fields struct{ Version [1]int64 }
		}
	}
}

// find returns up to size hits after a position, and how many there are in all. A partial
// answer is an error: it would pass for "no such person".
func (e engine) find(ctx context.Context, scope Scope, q query, after position, size int) ([]hit, int, error) {
	const service = "the search engine"
	body := searchBody{
		Query: q, Size: size, Sort: []map[string]string{{"_score": "desc"}, {"UserId": "asc"}},
		StoredFields: "_none_", DocValueFields: []string{"Version"}, TrackTotalHits: true,
	}
	if after.User != uuid.Nil() {
		body.After = &sortValues{after.Score, after.User}
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, 0, noAnswer(CodeEngineUnavailable, service, err)
	}
	request := esapi.SearchRequest{Index: []string{e.alias}, Body: bytes.NewReader(encoded)}
	if !scope.everywhere {
		request.Routing = []string{scope.company.String()}
	}
	response, err := request.Do(ctx, e.transport)
	if err != nil {
		return nil, 0, noAnswer(CodeEngineUnavailable, service, err)
	}
	defer func() { _ = response.Body.Close() }()
	raw, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, 0, noAnswer(CodeEngineUnavailable, service, err)
	}
	if response.StatusCode != http.StatusOK {
		if refusal := elastic.ReadRefusal(response.StatusCode, raw); refusal.Status == http.StatusTooManyRequests {
			return nil, 0, &Error{Overloaded, CodeOverloaded, refusal.Error()}
		}
		return nil, 0, unavailable(CodeEngineUnavailable, "%s; run usersync doctor", elastic.ReadRefusal(response.StatusCode, raw))
	}
	var answer searchAnswer
	if err := json.Unmarshal(raw, &answer); err != nil {
		return nil, 0, noAnswer(CodeEngineUnavailable, service, err)
	}
	switch shards := answer.Shards; {
	case answer.TimedOut:
		return nil, 0, unavailable(CodeEngineUnavailable, "%s ran out of time before it had all the results", service)
	case shards.Failed > 0 || shards.Total == 0 || shards.Successful < shards.Total:
		return nil, 0, unavailable(CodeEngineUnavailable, "%s searched only %d of %d shards; check the cluster's health", service, shards.Successful, shards.Total)
	}
	hits := make([]hit, len(answer.Hits.Hits))
	for i, h := range answer.Hits.Hits {
		hits[i] = hit{h.Sort.user, h.Sort.score, h.Fields.Version[0]}
	}
	return hits, answer.Hits.Total.Value, nil
}
