package elastic

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

const builderInfix = "-build-"

// Only returns a sink that serves the index in a role and writes to no other.
func (s *Sink) Only(role Role) *Sink { return New(s.transport, s.Alias(role), s.source) }

// CreateNext creates an index in the Next role, or returns ErrIndexExists if the
// name or the role is taken. The sink that it returns reaches that index alone,
// through an alias of its own, so a builder that has been replaced cannot write
// to its successor's index.
//
// Until Harden the index is not refreshed, and a crash of its node can lose acknowledged writes.
func (s *Sink) CreateNext(ctx context.Context, name string, shards int, state State) (*Sink, error) {
	own := name + builderInfix + strings.ToLower(rand.Text()[:8])
	body, err := s.indexBody(shards, Next)
	if err != nil {
		return nil, err
	}
	var meta map[string]jsontext.Value
	if err := json.Unmarshal(body.Mappings["_meta"], &meta, anyCase); err != nil {
		return nil, err
	}
	if body.Mappings["_meta"], err = withState(meta, state); err != nil {
		return nil, err
	}
	body.Aliases[own] = jsontext.Value(`{}`)
	body.Settings["refresh_interval"] = jsontext.Value(`"-1"`)
	body.Settings["translog.durability"] = jsontext.Value(`"async"`)
	builder := New(s.transport, own, s.source)
	builder.Profile = s.Profile
	return builder, s.create(ctx, name, body)
}

// Fill writes the documents of those users who are in a company, never over a
// higher version, and looks for no other copy. One that the engine refuses is left out, for validation to find.
func (s *Sink) Fill(ctx context.Context, users []events.User) error {
	return sinks.Bisect(users, func(users []events.User) error {
		request := newBulk(len(users))
		for i := range users {
			if users[i].InCompany() {
				request.index(i, Index{Profile: s.Profile}, s.alias, &users[i])
			}
		}
		err := request.sendAll(ctx, s.transport)
		if hasStatus(err, http.StatusRequestEntityTooLarge) {
			return faultTooLarge
		}
		return err
	}, func(events.User, *events.Fault) {})
}

// Harden gives an index from CreateNext the usual settings, and puts all that it holds on disk.
func (s *Sink) Harden(ctx context.Context) error {
	usual, err := s.indexBody(1, Serving)
	if err != nil {
		return err
	}
	settings := fmt.Sprintf(`{"index.refresh_interval":%s,"index.translog.durability":null}`, usual.Settings["refresh_interval"])
	if err := acknowledged(ctx, s.transport, esapi.IndicesPutSettingsRequest{Index: []string{s.alias}, Body: strings.NewReader(settings)}); err != nil {
		return err
	}
	report, err := call[shardReport](ctx, s.transport, esapi.IndicesFlushRequest{Index: []string{s.alias}})
	if err != nil {
		return err
	}
	return report.err()
}
