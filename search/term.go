package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/usersync/usersync/search/names"
)

// reading is one way to understand a term. A user must fit every part of it.
type reading struct {
	words   []string // of the name; a Latin one may also come from the email
	numbers []number
	emails  []string // fragments of an address, in lower case

	retyped bool // as if typed in the other keyboard layout
	typos   bool // looks enough like a name to be worth fuzzy matching

	shortened bool     // leaves out a word that cannot be checked
	needs     []lookup // what must hold for that to be allowed
}

// term is all that is understood of what was typed or pasted.
type term struct {
	readings  []reading
	fragments fragments
}

func (r reading) size() int { return len(r.words) + len(r.numbers) + len(r.emails) }

// longestReading is the most words that must all fit. A longer term is found by its fragments alone.
const longestReading = 8

func parseTerm(text string) (term, error) {
	tokens := tokenize(text)
	if len(tokens) > MaxWords {
		return term{}, invalid(CodeTooManyWords, "the search term has more than %d words", MaxWords)
	}
	bare := withoutLabels(tokens)
	readings := readInEachLayout(bare)
	if apart := splitAtCapitals(bare); len(apart) > len(bare) {
		readings = append(readings, slices.DeleteFunc(readInEachLayout(apart), func(r reading) bool { return r.retyped })...)
	}
	for _, r := range readings {
		if r.typos || !r.retyped {
			readings = append(readings, r.shorter()...)
		}
	}
	return term{slices.DeleteFunc(readings, func(r reading) bool { return r.size() > longestReading }), fragmentsOf(tokens)}, nil
}

// readInEachLayout returns no reading if the tokens have no letter or digit.
func readInEachLayout(tokens []string) []reading {
	typed := strings.Join(tokens, " ")
	readings := readTokens(tokens)

	// Short names sway the share of vowels, so the typed text keeps the benefit
	// of the doubt, and a few letters are retyped only if that clearly helps.
	const doubt, fewLetters = 0.15, 2
	asTyped, typos := len(readings), true
	for _, retype := range []func(string) string{toRussianLayout, toUSLayout} {
		retyped := make([]string, len(tokens))
		for i, token := range tokens {
			// A word that would turn into punctuation was meant as typed, and so was punctuation beside Cyrillic.
			if retyped[i] = retype(token); len(names.Words(retyped[i])) == 0 || names.IsCyrillic(typed) && len(names.Words(token)) == 0 {
				retyped[i] = token
			}
		}
		text := strings.Join(retyped, " ")
		gain := names.Oddness(typed) - names.Oddness(text)
		letters := count(typed, unicode.IsLetter)
		if text == typed || letters == 0 || letters <= fewLetters && gain <= doubt {
			continue
		}
		typos = typos && gain <= doubt
		for _, r := range readTokens(retyped) {
			r.retyped, r.typos = true, gain > -doubt/3
			readings = append(readings, r)
		}
	}
	for i := range asTyped {
		readings[i].typos = typos || names.Oddness(typed) < 2*doubt
	}
	return readings
}

func toRussianLayout(token string) string {
	if names.IsCyrillic(token) || strings.ContainsFunc(token, isDigit) || strings.Contains(token, "@") {
		return token
	}
	return names.InRussianLayout(token)
}

func toUSLayout(token string) string {
	if !names.IsCyrillic(token) {
		return token
	}
	return names.InUSLayout(token)
}

// readTokens reads a token such as "a.petrov" once as words of a name and once
// as part of an address, and "ИП" once as a word and once as initials.
func readTokens(tokens []string) []reading {
	var asNames, asEmails, asInitials reading
	inNumber := false
	for _, token := range tokens {
		words := names.Words(token)
		fragment := strings.ToLower(strings.Trim(token, `<>()[],;:"'`))
		switch {
		case len(words) == 0:
			inNumber = inNumber && !endsNumber(token)
			continue
		case strings.Contains(token, "@"):
			asNames.emails = append(asNames.emails, strings.TrimPrefix(fragment, "mailto:"))
			asEmails.emails = append(asEmails.emails, strings.TrimPrefix(fragment, "mailto:"))
		case !strings.ContainsFunc(token, unicode.IsLetter) && strings.ContainsFunc(token, isDigit):
			asNames.numbers = appendDigits(asNames.numbers, token, inNumber)
			inNumber = !endsNumber(token)
			continue
		default:
			asNames.words = append(asNames.words, words...)
			if isAddressLike(fragment) {
				asEmails.emails = append(asEmails.emails, fragment)
			} else {
				asEmails.words = append(asEmails.words, words...)
			}
			if len(tokens) > 1 && utf8.RuneCountInString(token) == 2 && count(token, unicode.IsUpper) == 2 {
				words = strings.Split(strings.Join(words, ""), "")
			}
			asInitials.words = append(asInitials.words, words...)
		}
		inNumber = false
	}
	if asNames.size() == 0 {
		return nil
	}
	readings := []reading{asNames}
	if len(asEmails.emails) > len(asNames.emails) {
		asEmails.numbers = asNames.numbers
		readings = append(readings, asEmails)
	}
	if len(asInitials.words) > len(asNames.words) {
		asInitials.numbers, asInitials.emails = asNames.numbers, asNames.emails
		readings = append(readings, asInitials)
	}
	return readings
}

// isAddressLike reports whether a token could be part of an email's local part
// and is more than a plain word.
func isAddressLike(token string) bool {
	other := count(token, func(r rune) bool { return isDigit(r) || strings.ContainsRune("._-+", r) })
	return other > 0 && other+count(token, isLatin) == len(token)
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }
func isLatin(r rune) bool { return r >= 'a' && r <= 'z' }

func count(text string, is func(rune) bool) (n int) {
	for _, r := range text {
		if is(r) {
			n++
		}
	}
	return n
}
