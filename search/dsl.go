package search

import (
	"strings"

	"github.com/usersync/usersync/sinks/elastic/document"
)

// query is the part of the engine's query language that this package uses.
// There is no query_string here, so nothing that a caller types is syntax.
type query struct {
	Bool          *boolQuery            `json:"bool,omitempty"`
	DisMax        *disMaxQuery          `json:"dis_max,omitempty"`
	ConstantScore *constantScoreQuery   `json:"constant_score,omitempty"`
	Term          map[string]termQuery  `json:"term,omitempty"`
	Terms         map[string][]string   `json:"terms,omitempty"`
	Prefix        map[string]string     `json:"prefix,omitempty"`
	Wildcard      map[string]string     `json:"wildcard,omitempty"`
	Regexp        map[string]string     `json:"regexp,omitempty"`
	Fuzzy         map[string]fuzzyQuery `json:"fuzzy,omitempty"`
}

type boolQuery struct {
	Must   []query `json:"must,omitempty"`
	Filter []query `json:"filter,omitempty"`
	Should []query `json:"should,omitempty"`
	Boost  float32 `json:"boost,omitempty"`
}

type disMaxQuery struct {
	Queries []query `json:"queries"`
}

type constantScoreQuery struct {
	Filter query   `json:"filter"`
	Boost  float32 `json:"boost"`
}

type termQuery struct {
	Value           string `json:"value"`
	CaseInsensitive bool   `json:"case_insensitive,omitempty"`
}

type fuzzyQuery struct {
	Value         string `json:"value"`
	Fuzziness     int    `json:"fuzziness"`
	PrefixLength  int    `json:"prefix_length"`
	MaxExpansions int    `json:"max_expansions"`
}

func fieldIs(field, value string) query {
	return query{Term: map[string]termQuery{field: {Value: value}}}
}

func fieldIsInAnyCase(field, value string) query {
	return query{Term: map[string]termQuery{field: {value, true}}}
}

// tiers collects the ways in which something can match, each with its score.
type tiers []query

func (t *tiers) add(score float32, alternatives ...query) {
	for _, q := range alternatives {
		*t = append(*t, query{ConstantScore: &constantScoreQuery{q, score}})
	}
}

// best scores a document by the highest tier that it reaches.
func (t tiers) best() query { return query{DisMax: &disMaxQuery{t}} }

// keys is the prefix of one company's keys of one kind. Its methods return the
// queries for those keys, or none where there is nothing to ask.
type keys string

// The engine compiles each pattern to an automaton and refuses a large one, so
// longer values, in bytes, are matched whole or not at all.
const (
	longestPrefix  = 256
	longestPattern = 64
)

func (k keys) equal(values ...string) []query {
	terms := make([]string, len(values))
	for i, value := range values {
		terms[i] = string(k) + value
	}
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return []query{fieldIs(document.KeysField, terms[0])}
	}
	return []query{{Terms: map[string][]string{document.KeysField: terms}}}
}

func (k keys) startWith(values ...string) (queries []query) {
	for _, value := range values {
		if len(value) <= longestPrefix {
			queries = append(queries, query{Prefix: map[string]string{document.KeysField: string(k) + value}})
		}
	}
	return queries
}

var wildcardEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// contain matches text anywhere before the wildcard pattern rest.
func (k keys) contain(text, rest string) []query {
	if len(text) > longestPattern {
		return nil
	}
	return []query{{Wildcard: map[string]string{document.KeysField: string(k) + "*" + wildcardEscaper.Replace(text) + rest}}}
}

// match takes a regular expression. Callers build it from skeletons, which
// hold letters and digits only.
func (k keys) match(pattern string) []query {
	return []query{{Regexp: map[string]string{document.KeysField: string(k) + pattern}}}
}

func (k keys) near(edits int, values ...string) (queries []query) {
	// More neighbours than one company has, and few enough that the longest
	// term stays within the engine's 1,024 clauses.
	const maxExpansions = 24
	for _, value := range values {
		queries = append(queries, query{Fuzzy: map[string]fuzzyQuery{document.KeysField: {string(k) + value, edits, len(k), maxExpansions}}})
	}
	return queries
}
