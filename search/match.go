package search

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/names"
	"github.com/usersync/usersync/sinks/elastic/document"
)

// Match is a field of an Item that the term matched.
type Match struct {
	Field string `json:"field"`
	// Ranges are left out for a value that the caller sees masked.
	Ranges []Range `json:"ranges,omitempty"`
}

// Range is a part of a value, in UTF-16 units as JavaScript and .NET count. End is past its last.
type Range struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

const phoneField, emailField = "phoneNumber", "email"

var fields = []string{"lastName", "firstName", "middleName", phoneField, emailField}

// key is one of a user's keys, as the index would have it, and the text that it stands for.
type key struct {
	kind         keys
	value, field string
	names.Span
}

func keysOf(u *events.User) (all []key) {
	var full strings.Builder
	for i, part := range []string{u.LastName, u.FirstName, u.MiddleName} {
		if i > 0 {
			full.WriteByte(document.PartMark)
		}
		for _, span := range names.Spans(part) {
			all = append(all, key{spellings, span.Word, fields[i], span})
			for _, skeleton := range names.Skeletons(span.Word) {
				all = append(all, key{skeletons, skeleton, fields[i], span})
			}
			full.WriteString(string(document.WordMark) + names.Likeliest(span.Word))
		}
	}
	whole := func(text string) names.Span { return names.Span{Word: strings.ToLower(text), End: units(text)} }
	return append(all,
		key{kind: fullNames, value: full.String()},
		key{phones, digitsOf(u.Phone), phoneField, whole(u.Phone)},
		key{emails, strings.ToLower(strings.TrimSpace(u.Email)), emailField, whole(u.Email)})
}

func units(text string) int { return len(utf16.Encode([]rune(text))) }

// matcher says how a user fits the plans that the engine was asked.
type matcher struct {
	plans    []plan
	compiled patterns
}

func newMatcher(plans []plan) matcher {
	for _, p := range plans {
		for _, t := range slices.Concat(p.parts, p.bonuses) {
			slices.SortStableFunc(t, func(a, b tier) int { return cmp.Compare(b.score, a.score) })
		}
	}
	return matcher{plans, patterns{}}
}

// fit is how a user fits one plan.
type fit struct {
	score  float32
	guess  bool
	places []key
}

// match calls it a guess if the user, as the source has them now, does not fit at all.
func (m matcher) match(u *events.User, unmasked bool) (matches []Match, guess bool) {
	if len(m.plans) == 0 {
		return []Match{}, false
	}
	best, own := fit{guess: true}, keysOf(u)
	for _, p := range m.plans {
		if f := m.fit(p, own); f.score > best.score {
			best = f
		}
	}
	slices.SortFunc(best.places, func(a, b key) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	matches = []Match{}
	for _, field := range fields {
		var ranges []Range
		for _, place := range best.places {
			if place.field == field && (len(ranges) == 0 || place.Start >= ranges[len(ranges)-1].End) {
				ranges = append(ranges, Range{place.Start, place.End})
			}
		}
		if len(ranges) == 0 {
			continue
		}
		if !unmasked && (field == phoneField || field == emailField) {
			ranges = nil
		}
		matches = append(matches, Match{field, ranges})
	}
	return matches, best.guess
}

// fit has a score of 0 if the user does not.
func (m matcher) fit(p plan, own []key) fit {
	f := fit{guess: p.dropped}
	for i, part := range p.parts {
		reached, k, ok := m.reach(part, own, f.places)
		if !ok {
			return fit{}
		}
		f.score += p.weight * reached.score
		f.guess = f.guess || i < len(p.words) && isMisspelt(p.words[i].text, reached, k)
		f.places = append(f.places, places(reached.lookup, k, own)...)
	}
	for _, need := range p.needs {
		if _, _, ok := m.reach(tiers{{lookup: need}}, own, nil); !ok {
			return fit{}
		}
	}
	for _, bonus := range p.bonuses {
		if len(p.words) > 0 {
			break // those only say where the words stand
		}
		if reached, k, ok := m.reach(bonus, own, nil); ok {
			f.places = append(f.places, places(reached.lookup, k, own)...)
		}
	}
	return f
}

// reach returns the best tier that a key answers, and that key: if possible, one that is not taken.
func (m matcher) reach(t tiers, own, taken []key) (_ tier, found key, ok bool) {
	for _, tier := range t {
		for _, k := range own {
			if k.kind != tier.kind || k.value == "" || !tier.accepts(k.value, m.compiled) {
				continue
			}
			if found, ok = k, true; !slices.ContainsFunc(taken, func(other key) bool { return other.field == k.field && other.Start == k.Start }) {
				break
			}
		}
		if ok {
			return tier, found, true
		}
	}
	return tier{}, key{}, false
}

// isMisspelt reports whether it takes a typo to make the key's word of the typed one. Diacritics are none,
// and two Russian spellings that only their sound joins, as it does Мишкин and Мышкин, are one.
func isMisspelt(typed string, reached tier, k key) bool {
	if reached.score <= scoreTypo {
		return names.IsCyrillic(typed) || names.Unmarked(typed) != names.Unmarked(k.Word)
	}
	isRussian := func(word string) bool {
		return !strings.ContainsFunc(word, func(r rune) bool { return r < 'а' || r > 'я' })
	}
	bySound := reached.score == scoreSkeleton || reached.score == scoreSkeletonPrefix || reached.score == scoreOtherPrefix
	return bySound && isRussian(typed) && isRussian(k.Word) && !strings.HasPrefix(k.Word, typed)
}

// places narrows a key to the part that was typed, where that can be told, and a whole name to its words.
func places(l lookup, k key, own []key) (found []key) {
	switch typed := l.values[0]; {
	case k.kind == fullNames:
		for _, word := range own {
			if word.kind == skeletons && strings.Contains(l.shown, word.value) {
				found = append(found, word)
			}
		}
		return found
	case k.kind == spellings && l.how == startsWith:
		k.End = min(k.End, k.Start+utf8.RuneCountInString(typed))
	case (k.kind == phones || k.kind == emails) && l.how != isOneOf:
		typed = strings.TrimSuffix(typed, "@")
		at := strings.Index(k.Word, typed)
		if l.how == endsWith {
			at = strings.LastIndex(k.Word, typed)
		}
		if at >= 0 && typed != "" {
			k.Start, k.End = units(k.Word[:at]), units(k.Word[:at+len(typed)])
		}
	}
	return []key{k}
}
