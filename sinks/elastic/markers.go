package elastic

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks"
)

// ErrDeleteMarker is the outage of a document that someone deleted by hand:
// the engine refuses its version until it forgets the delete.
var ErrDeleteMarker = remedy.With(errors.New("a recent manual delete blocks a document's version"),
	"the write passes once index.gc_deletes, 60 s by default, has gone by")

// explainConflicts fails each outdated index operation that nothing newer
// accounts for, neither a document nor a later version in the source.
func (s *Sink) explainConflicts(ctx context.Context, batch []*sinks.Change, operations []operation) error {
	type address struct {
		Index   string    `json:"_index"`
		ID      uuid.UUID `json:"_id"`
		Routing uuid.UUID `json:"routing"`
	}
	var (
		outdated  []*operation
		addresses []address
	)
	for i := range operations {
		if op := &operations[i]; op.status == itemOutdated && !op.isDelete {
			u := &batch[op.change].User
			outdated, addresses = append(outdated, op), append(addresses, address{op.target.Name, u.ID, u.CompanyID})
		}
	}
	if len(outdated) == 0 {
		return nil
	}
	body, err := json.Marshal(map[string][]address{"docs": addresses})
	if err != nil {
		return err
	}
	stored, err := call[struct{ Docs []struct{ Found bool } }](ctx, s.transport,
		esapi.MgetRequest{Body: bytes.NewReader(body), Source: []string{"false"}})
	if err != nil {
		return err
	}

	var (
		blocked []*operation
		ids     []uuid.UUID
	)
	for i, op := range outdated {
		if i >= len(stored.Docs) || !stored.Docs[i].Found {
			blocked, ids = append(blocked, op), append(ids, addresses[i].ID)
		}
	}
	if len(blocked) == 0 {
		return nil
	}
	current, err := s.source.ByID(ctx, ids)
	if err != nil {
		return err
	}
	for _, op := range blocked {
		if u := &batch[op.change].User; current[u.ID].Version <= u.Version {
			op.status, op.err = itemFailed, ErrDeleteMarker
		}
	}
	return nil
}
