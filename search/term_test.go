package search

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"uuid"

	"github.com/stretchr/testify/require"
)

func FuzzEveryTermGivesAScopedQueryOrARefusal(f *testing.F) {
	for _, seed := range []string{
		"", "Иванов И.И.", "Иванов ИИ", "8 (916) 123-45-67", "Shchukina 4567", "a.b@example.com", "rf,fyjdf", "ш.шмфтщм",
		"*", `"}]}`, `\.*[`, "ь", "\xff", "\x00", "ﷺ", "İ Ǆ", "и\u0306", "a b c d e f g h i", "<@>", strings.Repeat("ch", 128),
	} {
		f.Add(seed)
	}
	scope := Scope{company: uuid.New()}
	f.Fuzz(func(t *testing.T, term string) {
		req := Request{Term: term}
		var readings []reading
		err := req.normalize()
		if err == nil {
			readings, err = parseTerm(req.Term)
		}
		if err != nil {
			var refusal *Error
			require.ErrorAs(t, err, &refusal)
			require.Equal(t, Invalid, refusal.Kind)
			return
		}
		for _, r := range readings {
			require.Positive(t, r.size())
			require.LessOrEqual(t, r.size(), MaxWords)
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
			q := buildQuery(scope, req, readings, wide)
			require.Equal(t, []query{fieldIs("CompanyId", scope.company.String()), fieldIs("IsActive", "true")}, q.Bool.Filter[:2])
			encoded, err := json.Marshal(q)
			require.NoError(t, err)
			require.NotContains(t, string(encoded), `"queries":null`)
		}
	})
}
