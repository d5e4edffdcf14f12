package names

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A skeleton is how a word sounds, written so that Cyrillic and its Latin
// spellings meet: Щукина, Shchukina and Schukina are all "Sukina". Each
// consonant is one byte, so that one typo stays one edit: J is ж, C is ч,
// S is ш and щ, c is ц, h is х. Я and Ю at the start are Ya and Yu, so that
// the initial И does not stand for them.

// russian holds the sounds of а to я.
var russian = [32]string{
	"a", "b", "v", "g", "d", "e", "J", "z", "i", "i", "k", "l", "m", "n", "o", "p",
	"r", "s", "t", "u", "f", "h", "c", "C", "S", "S", "", "i", "", "e", "iu", "ia",
}

// sounds maps a group of letters to its readings, the likeliest first. The
// others come from German, Polish, Dutch, French, Turkic and Ukrainian usage.
// A key that ends in $ applies only at the end of a word.
var sounds = map[string][]string{
	"schtsch": {"S"}, "chtch": {"S"}, "tsch": {"C", "cC"}, "tsj": {"C", "ci"}, "tch": {"C"},
	"sch": {"S", "sh"}, "shh": {"S"}, "sh": {"S", "sh"}, "sz": {"S", "sz"}, "sj": {"si", "S"},
	"ch": {"C", "h", "S"}, "cz": {"c", "C"}, "ck": {"ck", "k"}, "tz": {"c", "tz"},
	"zh": {"J", "zh"}, "zj": {"zi", "J"}, "dj": {"J", "di"}, "dsch": {"J", "dS"},
	"ph": {"f", "ph"}, "th": {"th", "t", "f"}, "gh": {"g", "gh"}, "kh": {"h"},
	"ce": {"ce", "se"}, "ci": {"ci", "si"}, "cy": {"ci", "ki"}, "cv": {"cv"}, "c": {"k", "c"},
	"yo": {"io", "e"}, "jo": {"io", "Jo", "e"}, "you": {"iu"}, "jou": {"Ju", "iu"},
	"gue": {"ge", "gue"}, "gui": {"gi", "gui"}, "ou": {"u", "ou"}, "oo": {"o", "u"},
	"j": {"i", "J"}, "y": {"i"}, "w": {"v"}, "x": {"ks", "h"}, "q": {"k", "g"}, "h": {"h", "g"},
	"off$": {"ov", "of"}, "eff$": {"ev", "ef"}, "ine$": {"ine", "in"},
	"der$": {"der", "dr"}, "dre$": {"dre", "dr"},

	"š": {"S"}, "ş": {"S"}, "ș": {"S"}, "ŝ": {"S"}, "ś": {"s"}, "č": {"C"}, "ć": {"C"}, "ç": {"C", "s"},
	"ž": {"J"}, "ż": {"J"}, "ț": {"c"}, "ţ": {"c"}, "ł": {"l"}, "đ": {"J"}, "ß": {"s"}, "ı": {"i"},
	"ə": {"a", "e"}, "ø": {"o"}, "æ": {"e"}, "â": {"a", "ia"}, "û": {"u", "iu"}, "ü": {"u", "iu"},
	"ö": {"o", "e"},

	"і": {"i"}, "ї": {"i"}, "є": {"e"}, "ґ": {"g"}, "ў": {"v", "u"}, "ә": {"a"}, "ғ": {"g"},
	"қ": {"k"}, "ң": {"n"}, "ө": {"o"}, "ұ": {"u"}, "ү": {"u"}, "һ": {"h"}, "ҳ": {"h"},
	"ҷ": {"J"}, "җ": {"J"}, "ӣ": {"i"}, "ӯ": {"u"}, "ј": {"i"},
}

const (
	longestGroup = len("schtsch")
	maxReadings  = 8
)

// Skeletons returns the skeletons that a word from Words can stand for, the
// likeliest first. Only a word of nothing but ь and ъ has none.
func Skeletons(word string) []string {
	readings := [][]byte{nil}
	for word != "" {
		options, size := nextSound(word)
		word = word[size:]
		known := len(readings)
		for _, option := range options[1:] {
			for _, reading := range readings[:min(known, maxReadings-len(readings))] {
				readings = append(readings, appendSounds(slices.Clone(reading), 0, option))
			}
		}
		for i := range known {
			readings[i] = appendSounds(readings[i], 0, options[0])
		}
	}
	var skeletons []string
	for _, reading := range readings {
		skeletons = appendNew(skeletons, string(reading))
	}
	return skeletons
}

// Likeliest returns the first of the word's Skeletons, or "" if it has none.
func Likeliest(word string) string {
	var skeleton []byte
	for word != "" {
		options, size := nextSound(word)
		skeleton, word = appendSounds(skeleton, 0, options[0]), word[size:]
	}
	return string(skeleton)
}

// AppendRussianSkeleton appends the one skeleton of a word of Russian letters
// without allocating. For any other word it returns dst and false.
func AppendRussianSkeleton(dst, word []byte) ([]byte, bool) {
	start := len(dst)
	for len(word) > 0 {
		r, size := utf8.DecodeRune(word)
		if r < 'а' || r > 'я' {
			return dst[:start], false
		}
		dst = appendSounds(dst, start, russian[r-'а'])
		word = word[size:]
	}
	return dst, true
}

// nextSound reads the longest known group of letters at the start of word.
func nextSound(word string) (options []string, size int) {
	r, size := utf8.DecodeRuneInString(word)
	if r >= 'а' && r <= 'я' {
		return russian[r-'а' : r-'а'+1], size
	}
	if len(word) <= longestGroup {
		if options, ok := sounds[word+"$"]; ok {
			return options, len(word)
		}
	}
	for n := min(len(word), longestGroup); n > 0; n-- {
		if options, ok := sounds[word[:n]]; ok {
			return options, n
		}
	}
	if bare, _ := utf8.DecodeRuneInString(norm.NFD.String(word[:size])); bare != r && bare < utf8.RuneSelf {
		options, _ = nextSound(string(bare))
		return options, size
	}
	return []string{word[:size]}, size
}

// appendSounds extends the skeleton at dst[start:], merging the neighbours
// that spellings disagree about.
func appendSounds(dst []byte, start int, next string) []byte {
	for i := range len(next) {
		sound := next[i]
		for len(dst) > start {
			merged, ok := merge(dst[len(dst)-1], sound)
			if !ok || sound == 'o' && string(dst[start:]) == "i" { // Иосиф keeps his initial
				break
			}
			dst, sound = dst[:len(dst)-1], merged
		}
		if sound == 'o' && len(dst) > start && strings.IndexByte("CSJ", dst[len(dst)-1]) >= 0 {
			sound = 'e' // Горбачёв, Gorbachov
		}
		if (sound == 'a' || sound == 'u') && len(dst) == start+1 && dst[start] == 'i' {
			dst[start] = 'Y'
		}
		dst = append(dst, sound)
	}
	return dst
}

func merge(last, next byte) (byte, bool) {
	switch {
	case last == next: // Алла, Ala; Юрий, Yuri
		return next, next >= 'A' && next < utf8.RuneSelf
	case last == 'i' && (next == 'e' || next == 'o'): // Елена, Yelena; Фёдор, Fyodor
		return 'e', true
	case last == 't' && next == 's':
		return 'c', true
	case last == 't' && (next == 'c' || next == 'C'), last == 'd' && next == 'J', last == 'k' && next == 'h':
		return next, true
	case (last == 's' || last == 'S') && next == 'C':
		return 'S', true
	}
	return 0, false
}

func appendNew(list []string, values ...string) []string {
	for _, value := range values {
		if value != "" && !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}
