// Package names holds what the search knows about Russian personal names:
// how they split into words, how they are spelled in Latin letters, how they
// decline, their short forms and the two keyboard layouts. It knows nothing
// of the search engine.
package names

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// AppendWords appends the words of text, each after one space, in the spelling
// that the search compares: lower case, е for ё, no apostrophes or stress
// marks, and no stray look-alikes from the other script. A hyphen ends a word.
func AppendWords(dst []byte, text string) []byte {
	if !isPlain(text) {
		text = norm.NFKC.String(text)
	}
	var letters [48]rune
	word := letters[:0]
	for _, r := range text {
		switch {
		case r >= 'а' && r <= 'я':
			word = append(word, r)
		case r >= 'А' && r <= 'Я':
			word = append(word, r-'А'+'а')
		case isSilent(r):
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			word = append(word, unicode.ToLower(r))
		default:
			dst = appendWord(dst, word)
			word = word[:0]
		}
	}
	return appendWord(dst, word)
}

// Words returns the words that AppendWords finds.
func Words(text string) []string {
	return strings.Fields(string(AppendWords(nil, text)))
}

// isPlain reports whether text is ASCII and Russian letters, which Unicode
// normalisation leaves alone.
func isPlain(text string) bool {
	for _, r := range text {
		if r >= utf8.RuneSelf && (r < 'Ё' || r > 'ё') {
			return false
		}
	}
	return true
}

const softMarks = "'\"`’‘ʼʹʺ”"

// isSilent reports whether r neither counts nor ends a word: the marks that
// stand for ь and ъ, stress marks, soft hyphens and other invisible characters.
func isSilent(r rune) bool {
	return strings.ContainsRune(softMarks, r) || unicode.In(r, unicode.Mn, unicode.Cf)
}

// Letters that look the same in both scripts, in at least one letter case.
var (
	latinTwins    = []rune("abcehkmoptxyë")
	cyrillicTwins = []rune("авсенкмортхуё")
)

func appendWord(dst []byte, word []rune) []byte {
	if len(word) == 0 {
		return dst
	}
	var latin, cyrillic int
	for _, r := range word {
		switch {
		case isCyrillic(r):
			cyrillic++
		case r >= 'a':
			latin++
		}
	}
	switch {
	case latin == 0 || cyrillic == 0:
	case cyrillic >= latin:
		replaceRunes(word, latinTwins, cyrillicTwins)
	default:
		replaceRunes(word, cyrillicTwins, latinTwins)
	}
	dst = append(dst, ' ')
	for _, r := range word {
		if r == 'ё' {
			r = 'е'
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

func replaceRunes(word, from, to []rune) {
	for i, r := range word {
		for j := range from {
			if r == from[j] {
				word[i] = to[j]
			}
		}
	}
}

func isCyrillic(r rune) bool { return r >= 0x400 && r <= 0x52f }

// IsCyrillic reports whether word has a Cyrillic letter.
func IsCyrillic(word string) bool { return strings.ContainsFunc(word, isCyrillic) }

// Span is a word of a text, and where it stands there in UTF-16 units.
type Span struct {
	Word       string
	Start, End int
}

// Spans returns the text's Words with their places.
func Spans(text string) (spans []Span) {
	start, at := 0, 0
	for _, run := range wordRuns.FindAllStringIndex(text, -1) {
		start += len(utf16.Encode([]rune(text[at:run[0]])))
		end := start + len(utf16.Encode([]rune(text[run[0]:run[1]])))
		for _, word := range Words(text[run[0]:run[1]]) {
			spans = append(spans, Span{word, start, end})
		}
		start, at = end, run[1]
	}
	return spans
}

var wordRuns = regexp.MustCompile(`[\pL\pN][\pL\pN\p{Mn}\p{Cf}` + softMarks + `]*`)
