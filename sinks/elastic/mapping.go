package elastic

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/usersync/usersync/sinks/elastic/document"
)

// mapping is the part of a mapping that decides whether documents are accepted, found and kept private.
type mapping struct {
	Meta struct {
		Format  int `json:"schema_version"`
		Profile document.Profile
	} `json:"_meta"`
	Routing    struct{ Required bool }     `json:"_routing"`
	Source     struct{ Excludes []string } `json:"_source"`
	Properties map[string]struct{ Type, Analyzer string }
}

var wantedMappings = sync.OnceValue(func() map[document.Profile]mapping {
	wanted := map[document.Profile]mapping{}
	for _, profile := range []document.Profile{document.Full, document.Lean} {
		var body struct{ Mappings mapping }
		if err := json.Unmarshal(profile.IndexBody(1), &body, anyCase); err != nil {
			panic(err) // the body is embedded
		}
		wanted[profile] = body.Mappings
	}
	return wanted
})

func (m *mapping) mismatch() error {
	wanted, known := wantedMappings()[m.Meta.Profile]
	switch {
	case m.Meta.Format == document.FirstFormat:
		wanted = wantedMappings()[document.Full]
	case m.Meta.Format != document.Format:
		return fmt.Errorf("its schema version is %d and this release writes %d and %d", m.Meta.Format, document.FirstFormat, document.Format)
	case !known:
		return errors.New("its _meta names no known profile")
	}
	if !m.Routing.Required {
		return errors.New("it does not require routing")
	}
	for _, field := range slices.Sorted(maps.Keys(wanted.Properties)) {
		if m.Properties[field] != wanted.Properties[field] {
			return fmt.Errorf("field %s is missing or has another type or analyzer", field)
		}
	}
	for _, field := range wanted.Source.Excludes {
		if !slices.Contains(m.Source.Excludes, field) {
			return fmt.Errorf("it would store %s", field)
		}
	}
	return nil
}
