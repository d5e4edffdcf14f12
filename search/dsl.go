package search

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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
	MatchNone     *struct{}             `json:"match_none,omitempty"`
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
	Value        string `json:"value"`
	Fuzziness    int    `json:"fuzziness"`
	PrefixLength int    `json:"prefix_length"`
	Rewrite      string `json:"rewrite"`
}

func fieldIs(field, value string) query {
	return query{Term: map[string]termQuery{field: {Value: value}}}
}

func fieldIsAnyInAnyCase(field string, values []string) query {
	var either boolQuery
	for _, value := range values {
		either.Should = append(either.Should, query{Term: map[string]termQuery{field: {value, true}}})
	}
	return query{Bool: &either}
}

func bestOf(queries []query) query {
	switch len(queries) {
	case 0:
		return query{MatchNone: &struct{}{}}
	case 1:
		return queries[0]
	}
	return query{DisMax: &disMaxQuery{queries}}
}

// buildQuery is the only way to a query, and always filters by the scope.
func buildQuery(scope Scope, req Request, plans []plan) query {
	root := boolQuery{Filter: []query{fieldIs("IsActive", "true")}}
	if !scope.everywhere {
		root.Filter = append(root.Filter, fieldIs("CompanyId", scope.company.String()))
	}
	if len(req.Types) > 0 {
		root.Filter = append(root.Filter, fieldIsAnyInAnyCase("Type", req.Types))
	}
	if len(req.Statuses) > 0 {
		root.Filter = append(root.Filter, fieldIsAnyInAnyCase("Status", req.Statuses))
	}
	if req.Term != "" {
		var alternatives []query
		b := builder{scope, fuzzyRewrite(plans)}
		for _, p := range plans {
			alternatives = append(alternatives, p.query(b))
		}
		root.Must = []query{bestOf(alternatives)}
	}
	return query{Bool: &root}
}

// builder is what all the clauses of a query share.
type builder struct {
	scope        Scope
	fuzzyRewrite string
}

// fuzzyRewrite lets the fuzzy queries share the spare clauses, one for each neighbour that they find. Where that could lose some,
// each is a single clause, which is several times slower: the engine then compiles it anew for every segment.
func fuzzyRewrite(plans []plan) string {
	const mostNeighbours = 40 // of a name, in a large company
	spare, fuzzy := maxClauses, 0
	for _, p := range plans {
		spare -= p.size()
		for _, t := range slices.Concat(p.parts...) {
			if t.how == oneEditFrom || t.how == twoEditsFrom {
				fuzzy++
			}
		}
	}
	if each := spare / max(fuzzy, 1); each >= mostNeighbours {
		return "top_terms_boost_" + strconv.Itoa(each)
	}
	return "constant_score"
}

func (p plan) query(b builder) query {
	all := boolQuery{Boost: p.weight}
	for _, part := range p.parts {
		all.Must = append(all.Must, part.query(b))
	}
	for _, need := range p.needs {
		all.Filter = append(all.Filter, need.query(b))
	}
	for _, bonus := range p.bonuses {
		all.Should = append(all.Should, bonus.query(b))
	}
	return query{Bool: &all}
}

func (t tiers) query(b builder) query {
	queries := make([]query, len(t))
	for i, tier := range t {
		queries[i] = query{ConstantScore: &constantScoreQuery{tier.query(b), tier.score}}
	}
	return bestOf(queries)
}

func (l lookup) query(b builder) query {
	if b.scope.everywhere {
		return l.inAnyCompany()
	}
	return l.inCompany(b)
}

var wildcardEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

func (l lookup) inCompany(b builder) query {
	prefix, value := document.KeyPrefix(b.scope.company, document.Kind(l.kind)), l.values[0]
	keysAre := func(pattern string) map[string]string { return map[string]string{document.KeysField: prefix + pattern} }
	switch l.how {
	case isOneOf:
		if len(l.values) == 1 {
			return fieldIs(document.KeysField, prefix+value)
		}
		terms := make([]string, len(l.values))
		for i, value := range l.values {
			terms[i] = prefix + value
		}
		return query{Terms: map[string][]string{document.KeysField: terms}}
	case startsWith:
		return query{Prefix: keysAre(value)}
	case endsWith:
		return query{Wildcard: keysAre("*" + wildcardEscaper.Replace(value))}
	case contains:
		return query{Wildcard: keysAre("*" + wildcardEscaper.Replace(value) + "*")}
	case containsBeforeAt:
		return query{Wildcard: keysAre("*" + wildcardEscaper.Replace(value) + "*@*")}
	case matches:
		return query{Regexp: keysAre(value)}
	default:
		return query{Fuzzy: map[string]fuzzyQuery{document.KeysField: {prefix + value, 1 + int(l.how-oneEditFrom), len(prefix), b.fuzzyRewrite}}}
	}
}

// inAnyCompany has only regular expressions to work with, since every key begins with its company's hash.
// They hold one edit at most, and as many values as fit.
func (l lookup) inAnyCompany() query {
	value := l.values[0]
	pattern := quoted(value)
	switch l.how {
	case isOneOf:
		for _, other := range l.values[1:] {
			if len(pattern)+len(other) < longestRegexp/2 {
				pattern += "|" + quoted(other)
			}
		}
	case startsWith:
		pattern += ".*"
	case endsWith:
		pattern = ".*" + pattern
	case contains:
		pattern = ".*" + pattern + ".*"
	case containsBeforeAt:
		pattern = ".*" + pattern + `.*\@.*`
	case matches:
		pattern = value
	default:
		if utf8.RuneCountInString(value) <= longestInPattern+4 {
			pattern = withOneTypo(value) + "|" + value + ".?"
		}
	}
	if utf8.RuneCountInString(pattern) > longestRegexp {
		return bestOf(nil)
	}
	return query{Regexp: map[string]string{document.KeysField: document.AnyKeyPrefix(document.Kind(l.kind)) + "(" + pattern + ")"}}
}

func quoted(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf && !unicode.IsLetter(r) && !isDigit(r) {
			pattern.WriteByte('\\')
		}
		pattern.WriteRune(r)
	}
	return pattern.String()
}
