package elastic

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/elastic/document"
)

// Role is an index's part in a rebuild. Each role is an alias, named by adding
// the role to the main alias, and live changes reach the index of every role.
type Role string

// The roles.
const (
	Serving  Role = ""
	Next     Role = "-next"     // being built
	Previous Role = "-previous" // kept for a rollback
)

// Index is a versioned index in one role.
type Index struct {
	Name   string
	Role   Role
	Shards int
	// Profile is empty for an index of the first format.
	Profile document.Profile
	// Mismatch is why this release cannot write to the index, or nil.
	Mismatch error
}

// Layout is the indices behind the aliases, the serving one first.
type Layout []Index

// In returns the index in a role.
func (l Layout) In(role Role) (Index, bool) {
	if i := slices.IndexFunc(l, func(index Index) bool { return index.Role == role }); i >= 0 {
		return l[i], true
	}
	return Index{}, false
}

// Alias returns the name of a role's alias.
func (s *Sink) Alias(role Role) string { return s.alias + string(role) }

type indexState struct {
	Aliases  map[string]struct{}
	Mappings mapping
	Settings struct {
		Index struct {
			Shards string `json:"number_of_shards"`
		}
	}
}

// Layout reads the aliases from the engine. A role that no index has is left out.
func (s *Sink) Layout(ctx context.Context) (Layout, error) {
	roles := [...]Role{Serving, Next, Previous}
	states, err := call[map[string]indexState](ctx, s.transport, esapi.IndicesGetRequest{
		Index:             []string{s.Alias(Serving), s.Alias(Next), s.Alias(Previous)},
		IgnoreUnavailable: new(true),
		FilterPath:        []string{"*.aliases", "*.mappings", "*.settings.index.number_of_shards"},
	})
	if err != nil {
		return nil, err
	}
	if _, plain := states[s.alias]; plain {
		return nil, remedy.With(fmt.Errorf("%s is an index and should be an alias", s.alias),
			"delete that index and run `usersync rebuild`, or choose another USERSYNC_ES_ALIAS")
	}
	var layout Layout
	for _, role := range roles {
		for name, state := range states {
			if _, has := state.Aliases[s.Alias(role)]; !has {
				continue
			}
			if other, taken := layout.In(role); taken {
				return nil, remedy.With(fmt.Errorf("alias %s points to both %s and %s", s.Alias(role), min(name, other.Name), max(name, other.Name)),
					"remove it from the older one")
			}
			shards, _ := strconv.Atoi(state.Settings.Index.Shards)
			layout = append(layout, Index{Name: name, Role: role, Shards: shards, Profile: state.Mappings.Meta.Profile, Mismatch: state.Mappings.mismatch()})
		}
	}
	return layout, nil
}

// Check reports whether the alias leads to an index that this release can write.
func (s *Sink) Check(ctx context.Context) error {
	_, err := s.targets(ctx)
	return err
}

// CheckProfile says what a rebuild would change in the serving index.
func (s *Sink) CheckProfile(ctx context.Context) error {
	const analyzers = "the specification's analyzers, which let others' queries find prefixes, declined forms, the other script and parts of phones and emails"
	targets, err := s.targets(ctx)
	switch {
	case err != nil || targets[0].Profile == s.Profile:
		return err
	case s.Profile == document.Full:
		return remedy.Advice(fmt.Sprintf("%s works as it is; `usersync rebuild` would add %s", targets[0].Name, analyzers))
	}
	return remedy.Advice(targets[0].Name + " works as it is; `usersync rebuild` would drop the fields that only others' queries read")
}

// CheckWritable is Check, and also tries the calls that a write makes, with
// a delete that asks for a sequence number which no document has.
func (s *Sink) CheckWritable(ctx context.Context) error {
	targets, err := s.targets(ctx)
	if err != nil {
		return err
	}
	nobody := uuid.Nil().String()
	_, err = call[struct{}](ctx, s.transport, esapi.DeleteRequest{
		Index: targets[0].Name, DocumentID: nobody, Routing: nobody, IfSeqNo: new(math.MaxInt32), IfPrimaryTerm: new(math.MaxInt32),
	})
	if err != nil && !hasStatus(err, http.StatusConflict) {
		return err
	}
	_, err = s.findCopies(ctx, targets, []*sinks.Change{{Intent: sinks.Unsure, Received: time.Now()}})
	return err
}

// targets returns the indices that a live change must reach. One that another
// release built, and that serves nobody, is left behind.
func (s *Sink) targets(ctx context.Context) (Layout, error) {
	layout, err := s.Layout(ctx)
	if err != nil {
		return nil, err
	}
	serving, ok := layout.In(Serving)
	switch {
	case !ok:
		return nil, remedy.With(fmt.Errorf("alias %s does not exist", s.alias),
			"run `usersync migrate` on a new installation, otherwise restore the alias or run `usersync rebuild`")
	case serving.Mismatch != nil:
		return nil, remedy.With(fmt.Errorf("index %s has the wrong mapping: %w", serving.Name, serving.Mismatch), "run `usersync rebuild`")
	}
	return slices.DeleteFunc(layout, func(index Index) bool { return index.Mismatch != nil }), nil
}

// IndexName returns the name of the index of a generation: identity-users-v1.
func (s *Sink) IndexName(generation int) string { return s.alias + "-v" + strconv.Itoa(generation) }

// Migrate creates the first index with its alias, unless the alias exists.
func (s *Sink) Migrate(ctx context.Context, shards int) error {
	layout, err := s.Layout(ctx)
	if err != nil {
		return err
	}
	if _, exists := layout.In(Serving); exists {
		return s.Check(ctx)
	}
	// If the index is there already, another migrate has just made it or someone has removed its alias: Check tells which.
	if err := s.CreateIndex(ctx, s.IndexName(1), shards, Serving); err != nil && !errors.Is(err, ErrIndexExists) {
		return err
	}
	return s.Check(ctx)
}

// ErrIndexExists is the error for creating an index whose name or role is taken.
var ErrIndexExists = errors.New("the index exists")

// CreateIndex creates an index with this release's mapping and gives it a role, in one step.
func (s *Sink) CreateIndex(ctx context.Context, name string, shards int, role Role) error {
	body, err := s.indexBody(shards, role)
	if err != nil {
		return err
	}
	return s.create(ctx, name, body)
}

type indexBody struct {
	Settings map[string]jsontext.Value `json:"settings"`
	Mappings map[string]jsontext.Value `json:"mappings"`
	Aliases  map[string]jsontext.Value `json:"aliases"`
}

func (s *Sink) indexBody(shards int, role Role) (indexBody, error) {
	body := indexBody{Aliases: map[string]jsontext.Value{s.Alias(role): jsontext.Value(soleHolder)}}
	if err := json.Unmarshal(s.Profile.IndexBody(shards), &body, anyCase); err != nil || s.Replicas == "" {
		return body, err
	}
	if body.Settings["auto_expand_replicas"] = quoted(s.Replicas); !strings.Contains(s.Replicas, "-") {
		body.Settings["number_of_replicas"] = quoted(s.Replicas)
		delete(body.Settings, "auto_expand_replicas")
	}
	return body, nil
}

var unknownAnalysis = regexp.MustCompile(`Unknown \w*filter type`)

func (s *Sink) create(ctx context.Context, name string, body indexBody) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	_, err = call[struct{}](ctx, s.transport, esapi.IndicesCreateRequest{Index: name, Body: bytes.NewReader(encoded)})
	switch refused, ok := errors.AsType[*StatusError](err); {
	// The second is how the engine refuses an alias a second write index.
	case ok && (refused.Type == "resource_already_exists_exception" || refused.Type == "illegal_state_exception"):
		return ErrIndexExists
	case ok && s.Profile == document.Full && unknownAnalysis.MatchString(refused.reason):
		return remedy.With(fmt.Errorf("create index %s: the engine lacks its analysis-common module: %.500q", name, refused.reason), "set USERSYNC_ES_PROFILE=lean")
	case ok && refused.Status == http.StatusBadRequest:
		// The request holds no one's data, so the reason cannot.
		return remedy.With(fmt.Errorf("create index %s: %w: %.500q", name, err, refused.reason), "fit USERSYNC_ES_REPLICAS and USERSYNC_ES_SHARDS to the cluster, if it is those that it minds")
	}
	return err
}
