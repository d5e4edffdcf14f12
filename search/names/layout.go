package names

import (
	"math"
	"strings"
	"unicode"
)

// The same keys in the US and in the Russian layout, without and with Shift.
var (
	usKeys      = []rune("`qwertyuiop[]asdfghjkl;'zxcvbnm,./" + `~QWERTYUIOP{}ASDFGHJKL:"ZXCVBNM<>?@`)
	russianKeys = []rune("ёйцукенгшщзхъфывапролджэячсмитьбю." + `ЁЙЦУКЕНГШЩЗХЪФЫВАПРОЛДЖЭЯЧСМИТЬБЮ,"`)
)

// InRussianLayout returns what the keys that typed text give in the Russian layout.
func InRussianLayout(text string) string { return retype(text, usKeys, russianKeys) }

// InUSLayout returns what the keys that typed text give in the US layout.
func InUSLayout(text string) string { return retype(text, russianKeys, usKeys) }

func retype(text string, from, to []rune) string {
	return strings.Map(func(r rune) rune {
		for i, key := range from {
			if key == r {
				return to[i]
			}
		}
		return r
	}, text)
}

// Oddness says how unlike a name text is, from 0 up. About two letters in five
// of a name are vowels; the wrong layout turns most of them into consonants.
func Oddness(text string) float64 {
	const usualShare = 0.42
	var vowels, letters float64
	for _, r := range strings.ToLower(text) {
		if strings.ContainsRune("aeiouyаеёиоуыэюя", r) {
			vowels++
		}
		if unicode.IsLetter(r) {
			letters++
		}
	}
	return math.Abs(vowels/max(letters, 1) - usualShare)
}
