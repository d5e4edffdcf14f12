package elastic

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/events"
)

// The version types. On a move between two companies that share a shard, the
// delete and the index meet at one version. The index must pass at an equal
// version, and a repeated delete must not.
const (
	above   = "external"
	atLeast = "external_gte"
)

// operation is one item of a bulk request.
type operation struct {
	change   int // its place in the batch
	target   Index
	isDelete bool

	status itemStatus
	err    error
}

// bulk is a bulk request in the making. The engine applies the items of one shard in order.
type bulk struct {
	body       []byte
	operations []operation
	now        time.Time
}

// bodies are the buffers of requests that the engine has read to their end.
var bodies = sync.Pool{New: func() any { return new([]byte) }}

func newBulk(changes int) *bulk {
	const usualBytes = 1000
	body := slices.Grow(*bodies.Get().(*[]byte), changes*usualBytes)
	return &bulk{body: body, operations: make([]operation, 0, changes), now: time.Now()}
}

// index writes through an alias, so that the engine cannot create an index with a guessed mapping.
func (b *bulk) index(change int, target Index, alias string, u *events.User) {
	b.action("index", alias, u, u.CompanyID.String(), u.Version, atLeast)
	b.body = append(b.body, `,"require_alias":true}}`+"\n"...)
	b.body = append(target.Profile.Append(b.body, u, b.now), '\n')
	b.operations = append(b.operations, operation{change: change, target: target})
}

// delete names the index itself: require_alias does not cover deletes, and one
// sent through a missing alias would create an index of that name.
func (b *bulk) delete(change int, target Index, u *events.User, routing string, version int64, versionType string) {
	b.action("delete", target.Name, u, routing, version, versionType)
	b.body = append(b.body, "}}\n"...)
	b.operations = append(b.operations, operation{change: change, target: target, isDelete: true})
}

func (b *bulk) action(verb, index string, u *events.User, routing string, version int64, versionType string) {
	line := append(append(append(b.body, `{"`...), verb...), `":{"_index":`...)
	line = appendQuoted(line, index)
	line = append(append(line, `,"_id":"`...), u.ID.String()...)
	line = appendQuoted(append(line, `","routing":`...), routing)
	line = strconv.AppendInt(append(line, `,"version":`...), version, 10)
	b.body = append(append(append(line, `,"version_type":"`...), versionType...), '"')
}

type itemResult struct {
	Status int
	Error  struct{ Type string }
}

// send performs the request and sets the status of every operation.
func (b *bulk) send(ctx context.Context, transport esapi.Transport) error {
	if len(b.operations) == 0 {
		return nil
	}
	response, err := call[struct {
		Items []struct{ Index, Delete itemResult }
	}](ctx, transport, esapi.BulkRequest{Body: bytes.NewReader(b.body), FilterPath: []string{"items.*.status", "items.*.error.type"}})
	if err != nil {
		return err
	}
	if len(response.Items) != len(b.operations) {
		return errors.New("the search engine's answer does not match the bulk request")
	}
	bodies.Put(new(b.body[:0]))
	b.body = nil
	for i, item := range response.Items {
		op, result := &b.operations[i], item.Index
		if op.isDelete {
			result = item.Delete
		}
		if op.status = classify(op.isDelete, result); op.status >= itemRefused {
			op.err = (&StatusError{Status: result.Status, Type: result.Error.Type}).explained()
		}
	}
	return nil
}

type itemStatus uint8

const (
	itemWritten  itemStatus = iota
	itemAbsent              // there was nothing to delete
	itemOutdated            // the shard has a higher version: a document, or the marker of a deleted one
	itemRefused             // the document is at fault, if the mapping is right
	itemFailed              // the engine is at fault
)

// classify reads one item of a bulk response. The types of a bad document
// change between releases, so it lists the 400s that are not one.
func classify(isDelete bool, item itemResult) itemStatus {
	switch {
	case item.Status == http.StatusOK || item.Status == http.StatusCreated:
		return itemWritten
	case item.Status == http.StatusNotFound && isDelete && item.Error.Type == "":
		return itemAbsent
	case item.Status == http.StatusConflict:
		return itemOutdated
	case item.Status != http.StatusBadRequest || isDelete:
		return itemFailed
	}
	switch item.Error.Type {
	// No document can cause the last one, since every field is bounded. A missing ingest pipeline or write index does.
	case "index_closed_exception", "invalid_index_name_exception", "validation_exception",
		"strict_dynamic_mapping_exception", "illegal_argument_exception":
		return itemFailed
	}
	return itemRefused
}
