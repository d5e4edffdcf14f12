package search

import (
	"regexp"
	"slices"
	"strings"

	"github.com/usersync/usersync/search/names"
	"github.com/usersync/usersync/sinks/elastic/document"
)

// lookup is one question to a user's keys of one kind. The engine answers it for
// the index (dsl.go), and accepts answers it for a user who has been found.
type lookup struct {
	kind keys
	how  comparison
	// values has one element, except for isOneOf.
	values []string
	// shown is, for a FullName pattern, the skeletons of the words that it stands for.
	shown string
}

type comparison uint8

const (
	isOneOf comparison = iota
	startsWith
	endsWith
	contains
	containsBeforeAt
	matches
	oneEditFrom
	twoEditsFrom
)

// keys is a kind of key. Its methods return lookups, or none where there is nothing to ask.
type keys document.Kind

const (
	spellings = keys(document.Spelling)
	skeletons = keys(document.Skeleton)
	fullNames = keys(document.FullName)
	phones    = keys(document.Phone)
	emails    = keys(document.Email)
)

// The engine compiles each pattern to an automaton and refuses a large one, so
// longer values, in bytes, are matched whole or not at all.
const (
	longestPrefix = 256
	longestInside = 64
	longestRegexp = 900
)

func (k keys) each(how comparison, longest int, values ...string) (lookups []lookup) {
	for _, value := range values {
		if len(value) <= longest {
			lookups = append(lookups, lookup{kind: k, how: how, values: []string{value}})
		}
	}
	return lookups
}

func (k keys) equal(values ...string) []lookup {
	if len(values) == 0 {
		return nil
	}
	return []lookup{{kind: k, how: isOneOf, values: values}}
}

func (k keys) startWith(values ...string) []lookup {
	return k.each(startsWith, longestPrefix, values...)
}

func (k keys) have(how comparison, text string) []lookup { return k.each(how, longestInside, text) }

func (k keys) near(how comparison, values ...string) []lookup {
	return k.each(how, longestPrefix, values...)
}

// match takes a regular expression that the engine and Go read alike. Callers
// build it from words and skeletons, which hold letters and digits only.
func (k keys) match(pattern string) []lookup { return k.each(matches, longestRegexp, pattern) }

// matchWords is match for a pattern that stands for words of the name.
func matchWords(pattern string, shown ...string) []lookup {
	lookups := fullNames.match(pattern)
	for i := range lookups {
		lookups[i].shown = strings.Join(shown, " ")
	}
	return lookups
}

// patterns holds those that one search has compiled.
type patterns map[string]*regexp.Regexp

// accepts reports whether a key of the lookup's kind answers it.
func (l lookup) accepts(key string, compiled patterns) bool {
	switch value := l.values[0]; l.how {
	case isOneOf:
		return slices.Contains(l.values, key)
	case startsWith:
		return strings.HasPrefix(key, value)
	case endsWith:
		return strings.HasSuffix(key, value)
	case contains:
		return strings.Contains(key, value)
	case containsBeforeAt:
		return strings.Contains(key[:max(strings.LastIndexByte(key, '@'), 0)], value)
	case matches:
		if compiled[value] == nil {
			compiled[value] = regexp.MustCompile("^(?:" + value + ")$")
		}
		return compiled[value].MatchString(key)
	case oneEditFrom:
		return names.Distance(key, value) <= 1
	default:
		return names.Distance(key, value) <= 2
	}
}

// tier is one way in which something can match.
type tier struct {
	lookup
	score float32
}

// tiers collects the ways in which something can match. The highest that a user reaches counts.
type tiers []tier

func (t *tiers) add(score float32, alternatives ...lookup) {
	for _, l := range alternatives {
		*t = append(*t, tier{l, score})
	}
}
