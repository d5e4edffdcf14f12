package search

// This file takes off what comes along when a name, a phone or an email is pasted.

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/usersync/usersync/search/names"
)

// tidying is applied in order. It leaves lone punctuation alone, which may be a letter typed in the wrong layout.
var tidying = []struct {
	pattern *regexp.Regexp
	with    string
}{
	// A list's numbering.
	{regexp.MustCompile(`^\s*(?:No\s?\d{1,4}[.)]?\s+|\d{1,3}[.)]\s*)(\pL{2})`), "$1"},
	// Greetings.
	{regexp.MustCompile(`(?i)(^|\PL)(?:с\s+(?:уважением|ув\.|наилучшими\s+пожеланиями)|(?:with\s+)?(?:best|kind|warm)\s+(?:regards|wishes))`), "$1 "},
	// A whole address, which stands apart from whatever touches it.
	{regexp.MustCompile(`(?i)(?:mailto:|[<(\[«"':;,])([\pL\pN][\pL\pN._%+'-]*@[\pL\pN-]+(?:\.[\pL\pN-]+)+)\S*?([\s;,]|$)`), " $1 $2"},
	{regexp.MustCompile(`(@[\pL\pN-]+(?:\.[\pL\pN-]+)+)[.!?»]+(\s|$)`), "$1 "},
	// So does a whole number.
	{regexp.MustCompile(`(?i)(\p{Cyrillic}[.,:;]*|[a-z][,:;]+|\b(?:tel|mob)\.)([+(]*\d[\d\s()-]{8,})`), "$1 $2"},
	{regexp.MustCompile(`\+\s+(\d)`), "+$1"},
	{regexp.MustCompile(`(\+\d{1,3})\s*\(0\)`), "$1 "},
	// Its extension is not stored.
	{regexp.MustCompile(`(?i)(\d[\d\s()-]{5,}\d)[\s,;(]*(?:доб(?:авочный)?|вн(?:утр(?:енний)?)?|ext(?:ension|n)?|[xх#*])[\s.:=]*\d{1,6}\)?([\s,;.]|$)`), "$1, "},
}

func tokenize(text string) []string {
	text = strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Cf, r):
			return -1
		case unicode.Is(unicode.Pd, r) || r == '−':
			return '-'
		case unicode.IsSpace(r) || unicode.IsControl(r):
			return ' '
		}
		return r
	}, norm.NFKC.String(text))
	for _, step := range tidying {
		text = step.pattern.ReplaceAllString(text, step.with)
	}
	return strings.Fields(text)
}

var (
	// labels say what follows, and are never part of it.
	labels = strings.Fields(`телефон мобильный сотовый рабочий домашний почта e-mail email фио ф.и.о контакт контакты кому копия
		whatsapp telegram viber phone mobile regards sincerely уважаемый уважаемая господин госпожа г-н г-жа г-ну г-же mr mrs`)
	// shortLabels could begin a name, so they count only with a full stop or a colon, or before a phone or an email.
	shortLabels = strings.Fields(`тел моб сот раб дом эл факс имя от проф д-р tel mob cell fax mail name from to cc ms dr prof`)
)

// withoutLabels returns the tokens as they are if there would be nothing left.
func withoutLabels(tokens []string) (kept []string) {
	for i, token := range tokens {
		word := strings.ToLower(strings.TrimFunc(token, func(r rune) bool { return !unicode.IsLetter(r) && !isDigit(r) }))
		last := i == len(tokens)-1
		beforeContact := !last && (strings.Contains(tokens[i+1], "@") || strings.ContainsAny(tokens[i+1][:1], "+(") || len(digitsOf(strings.Join(tokens[i+1:], ""))) >= shortestWhole && isDigit(rune(tokens[i+1][0])))
		marked := strings.ContainsAny(token[len(token)-1:], ".:)")
		switch {
		case slices.Contains(labels, word):
		case slices.Contains(shortLabels, word) && (beforeContact || marked):
		case utf8.RuneCountInString(word) == 1 && beforeContact && (strings.HasSuffix(token, ":") || token == "т."):
		case i == 0 && !last && strings.HasSuffix(token, ":") && !beforeContact:
		default:
			kept = append(kept, token)
		}
	}
	if !slices.ContainsFunc(kept, func(token string) bool { return len(names.Words(token)) > 0 }) {
		return tokens
	}
	return kept
}

var innerCapital = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)

// splitAtCapitals puts back the space that ИльяБобров has lost.
func splitAtCapitals(tokens []string) (apart []string) {
	for _, token := range tokens {
		if !strings.Contains(token, "@") {
			token = innerCapital.ReplaceAllString(token, "$1 $2")
		}
		apart = append(apart, strings.Fields(token)...)
	}
	return apart
}
