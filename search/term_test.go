package search

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"uuid"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
)

func FuzzEveryTermGivesAScopedQueryOrARefusal(f *testing.F) {
	for _, seed := range []string{
		"", "Иванов И.И.", "Иванов ИИ", "8 (916) 123-45-67", "Shchukina 4567", "a.b@example.com", "rf,fyjdf", "ш.шмфтщм",
		"*", `"}]}`, `\.*[`, "ь", "\xff", "\x00", "ﷺ", "İ Ǆ", "и\u0306", "a b c d e f g h i", "<@>", strings.Repeat("ch", 128),
		"С уважением, Иванов Иван Ильич, мастер, т. +44 (0)20 7946 0000 доб. 1", `1. "Ян де Бур" <j@example.com>;`, "ИванИванов", "Алиев Али Вели оглы", "Müller",
	} {
		f.Add(seed)
	}
	scope := Scope{company: uuid.New()}
	f.Fuzz(func(t *testing.T, text string) {
		req := Request{Term: text}
		var parsed term
		err := req.normalize()
		if err == nil {
			parsed, err = parseTerm(req.Term)
		}
		if err != nil {
			var refusal *Error
			require.ErrorAs(t, err, &refusal)
			require.Equal(t, Invalid, refusal.Kind)
			return
		}
		for _, r := range parsed.readings {
			require.Positive(t, r.size())
			require.LessOrEqual(t, r.size(), longestReading)
			require.NotContains(t, r.emails, "")
			for _, n := range r.numbers {
				require.Regexp(t, `^[0-9]+$`, n.digits)
			}
			// These go into regular expressions unescaped.
			for _, w := range analyze(r.words) {
				require.False(t, strings.ContainsFunc(strings.Join(w.prefixes, ""), func(r rune) bool {
					return !unicode.IsLetter(r) && !unicode.IsDigit(r)
				}), "%q", w.prefixes)
			}
		}
		for _, wide := range []bool{false, true} {
			plans := parsed.plans(wide)
			q := buildQuery(scope, req, plans)
			require.Equal(t, []query{fieldIs("IsActive", "true"), fieldIs("CompanyId", scope.company.String())}, q.Bool.Filter[:2])
			require.Equal(t, req.Term != "", len(q.Bool.Must) == 1, "only an empty term lists everyone")
			encoded, err := json.Marshal([]query{q, buildQuery(Scope{everywhere: true}, req, plans)})
			require.NoError(t, err)
			require.NotContains(t, string(encoded), `"queries":null`)

			// A user whose every field is the term fits in many ways.
			matches, _ := newMatcher(plans).match(&events.User{LastName: text, Phone: text, Email: text}, true)
			for _, match := range matches {
				for _, r := range match.Ranges {
					require.True(t, 0 <= r.Start && r.Start < r.End && r.End <= units(text), "%v", match)
				}
			}
		}
	})
}
