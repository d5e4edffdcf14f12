package document

import (
	_ "embed" // for the mappings
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"strconv"
)

// Profile says how much an index analyzes.
type Profile string

// The profiles.
const (
	// Full has the specification's fields and analyzers, for others' queries, beside the keys.
	Full Profile = "full"
	// Lean has only what usersync's own search reads.
	Lean Profile = "lean"
)

// The formats of an index, in its _meta. The first has no profile: it takes the
// documents of Full, and its analyzers only split words and lower their case.
const (
	FirstFormat = 1
	Format      = 2
)

var (
	//go:embed mapping.json
	leanBody []byte
	//go:embed full.json
	fullAdditions []byte
)

// IndexBody returns the body of the request that creates a versioned index.
func (p Profile) IndexBody(shards int) []byte {
	var body, more struct {
		Settings map[string]jsontext.Value `json:"settings"`
		Mappings struct {
			Properties map[string]jsontext.Value `json:"properties"`
			Rest       map[string]jsontext.Value `json:",embed"`
		} `json:"mappings"`
	}
	must(json.Unmarshal(leanBody, &body))
	if p == Full {
		must(json.Unmarshal(fullAdditions, &more))
	}
	maps.Copy(body.Settings, more.Settings)
	maps.Copy(body.Mappings.Properties, more.Mappings.Properties)
	body.Settings["number_of_shards"] = jsontext.Value(strconv.Itoa(shards))
	body.Mappings.Rest["_meta"] = fmt.Appendf(nil, `{"schema_version":%d,"profile":%q}`, Format, p)
	encoded, err := json.Marshal(body)
	must(err)
	return encoded
}

// must is for what is embedded.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
