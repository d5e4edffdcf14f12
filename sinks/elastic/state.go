package elastic

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/internal/remedy"
)

// Phase is how far a rebuild has come with an index.
type Phase string

// The phases, in order.
const (
	Backfilling Phase = "backfill"
	Validating  Phase = "validate"
	Built       Phase = "built"
	// Retired marks an index that anyone may delete once it has no alias.
	Retired Phase = "retired"
)

// stateFormat changes when an earlier release would misread a State.
const stateFormat = 1

// State is what rebuilds note in an index's mapping, under _meta.rebuild.
type State struct {
	Format int `json:"format"`
	// Owner is the process that builds or built the index.
	Owner string `json:"owner,omitempty"`
	Phase Phase  `json:"phase,omitempty"`
	// Done and Total count rows of the source in this phase.
	Done      int64     `json:"done"`
	Total     int64     `json:"total"`
	Heartbeat time.Time `json:"heartbeat"`
	// KeepUntil is the end of the rollback window, on the previous index.
	KeepUntil *time.Time `json:"keep_until,omitempty"`
}

// Progress is a rebuild as others see it. One that was killed stays, with a heartbeat that has stopped.
type Progress struct {
	Index     string    `json:"index"`
	Phase     Phase     `json:"phase"`
	Done      int64     `json:"done"`
	Total     int64     `json:"total"`
	Heartbeat time.Time `json:"heartbeat"`
}

// RebuildProgress returns the progress of the index that is being built, if there is one.
func (s *Sink) RebuildProgress(ctx context.Context) (Progress, bool, error) {
	catalog, err := s.Catalog(ctx)
	next, building := catalog.In(Next)
	state := next.State
	return Progress{Index: next.Name, Phase: state.Phase, Done: state.Done, Total: state.Total, Heartbeat: state.Heartbeat}, building, err
}

// readState takes the State out of an index's _meta. An index that no rebuild has touched has the zero State.
func readState(index string, meta map[string]jsontext.Value) (State, error) {
	var state State
	if raw, has := meta["rebuild"]; has && (json.Unmarshal(raw, &state, anyCase) != nil || state.Format != stateFormat) {
		return State{}, remedy.With(fmt.Errorf("index %s has rebuild notes in a format other than %d", index, stateFormat),
			"use the release that wrote them")
	}
	return state, nil
}

// withState returns the _meta with its State replaced. The engine replaces a _meta whole, so the rest is sent again.
func withState(meta map[string]jsontext.Value, state State) (jsontext.Value, error) {
	state.Format = stateFormat
	encoded, err := json.Marshal(state)
	merged := map[string]jsontext.Value{"rebuild": encoded}
	for key, value := range meta {
		if key != "rebuild" {
			merged[key] = value
		}
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(merged)
}

// Note replaces an index's State.
func (s *Sink) Note(ctx context.Context, index Entry, state State) error {
	meta, err := withState(index.meta, state)
	if err != nil {
		return err
	}
	_, err = call[struct{}](ctx, s.transport, esapi.IndicesPutMappingRequest{
		Index: []string{index.Name}, Body: bytes.NewReader(fmt.Appendf(nil, `{"_meta":%s}`, meta)),
	})
	return err
}
