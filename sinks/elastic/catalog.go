package elastic

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// Entry is an index that has a role, or a name that IndexName could have given it.
type Entry struct {
	Name string
	// Generation is the N of -vN, or 0 for an index that someone else named.
	Generation int
	Aliases    []string
	State      State
	// Unmapped is set on an index without fields, such as a delete creates when it arrives after its index has gone.
	Unmapped bool

	meta map[string]jsontext.Value
}

// Catalog is every index that belongs to an alias, the oldest first.
type Catalog struct {
	Entries []Entry
	alias   string
}

// In returns the index in a role.
func (c Catalog) In(role Role) (Entry, bool) {
	for _, entry := range c.Entries {
		if slices.Contains(entry.Aliases, c.alias+string(role)) {
			return entry, true
		}
	}
	return Entry{}, false
}

// NextGeneration returns a number above that of every index.
func (c Catalog) NextGeneration() int {
	if len(c.Entries) == 0 {
		return 1
	}
	return c.Entries[len(c.Entries)-1].Generation + 1
}

// Catalog reads the indices from the engine.
func (s *Sink) Catalog(ctx context.Context) (Catalog, error) {
	indices, err := call[map[string]struct {
		Aliases  map[string]struct{}
		Mappings struct {
			Meta       map[string]jsontext.Value `json:"_meta"`
			Properties map[string]struct{}
		}
	}](ctx, s.transport, esapi.IndicesGetRequest{
		Index:             []string{s.alias + "-v*", s.Alias(Serving), s.Alias(Next), s.Alias(Previous)},
		IgnoreUnavailable: new(true), ExpandWildcards: "open,closed",
	})
	if err != nil {
		return Catalog{}, err
	}
	catalog := Catalog{alias: s.alias}
	for name, index := range indices {
		entry := Entry{Name: name, Aliases: slices.Sorted(maps.Keys(index.Aliases)), Unmapped: len(index.Mappings.Properties) == 0, meta: index.Mappings.Meta}
		if n, _ := strconv.Atoi(strings.TrimPrefix(name, s.alias+"-v")); n > 0 && s.IndexName(n) == name {
			entry.Generation = n
		} else if !slices.ContainsFunc(entry.Aliases, s.isRole) {
			continue
		}
		if entry.State, err = readState(name, entry.meta); err != nil {
			return Catalog{}, err
		}
		catalog.Entries = append(catalog.Entries, entry)
	}
	slices.SortFunc(catalog.Entries, func(a, b Entry) int { return a.Generation - b.Generation })
	return catalog, nil
}

func (s *Sink) isRole(alias string) bool {
	return alias == s.Alias(Serving) || alias == s.Alias(Next) || alias == s.Alias(Previous)
}

// soleHolder is the body of an alias that the engine lets only one index have:
// it refuses, whole, any change that would leave an alias with two write indices.
const soleHolder = `{"is_write_index":true}`

// Move is a change of one index's role.
type Move struct {
	Index Entry
	From  Role
	// To is the new role, or nil for none.
	To *Role
}

// Reassign makes all the moves at once or none of them. An index that leaves
// Next loses its builder's alias too. Some releases acknowledge the call though
// a From was wrong, so read the aliases back.
func (s *Sink) Reassign(ctx context.Context, moves ...Move) error {
	var actions []string
	for _, move := range moves {
		index := quoted(move.Index.Name)
		for _, alias := range move.Index.Aliases {
			if alias == s.Alias(move.From) || strings.HasPrefix(alias, move.Index.Name+builderInfix) {
				actions = append(actions, fmt.Sprintf(`{"remove":{"index":%s,"alias":%s,"must_exist":true}}`, index, quoted(alias)))
			}
		}
		if move.To != nil {
			actions = append(actions, fmt.Sprintf(`{"add":{"index":%s,"alias":%s,"is_write_index":true}}`, index, quoted(s.Alias(*move.To))))
		}
	}
	return acknowledged(ctx, s.transport, esapi.IndicesUpdateAliasesRequest{
		Body: bytes.NewReader(fmt.Appendf(nil, `{"actions":[%s]}`, strings.Join(actions, ","))),
	})
}

// DeleteIndex deletes an index, unless it has gone already.
func (s *Sink) DeleteIndex(ctx context.Context, name string) error {
	if err := acknowledged(ctx, s.transport, esapi.IndicesDeleteRequest{Index: []string{name}}); !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return nil
}

func acknowledged(ctx context.Context, transport esapi.Transport, request esapi.Request) error {
	answer, err := call[struct{ Acknowledged bool }](ctx, transport, request)
	if err == nil && !answer.Acknowledged {
		return errors.New("some nodes of the search engine did not acknowledge a change in time")
	}
	return err
}
