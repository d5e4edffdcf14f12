package names

import (
	_ "embed" // for the rules
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

//go:embed respell.txt
var respellings string

// swap says that one spelling may stand for another. ^ and $ are the ends of the word.
type swap struct{ from, to string }

// ruleSets holds each section of respell.txt, as written and reversed.
var ruleSets = sync.OnceValue(func() map[string][2][]swap {
	sets := map[string][2][]swap{}
	for line := range strings.Lines(respellings) {
		name, rules, _ := strings.Cut(line, ":")
		if strings.HasPrefix(line, "#") {
			continue
		}
		set := sets[name]
		for rule := range strings.FieldsSeq(rules) {
			left, right, _ := strings.Cut(rule, "=")
			for to := range strings.SplitSeq(right, "|") {
				set[0], set[1] = append(set[0], swap{left, to}), append(set[1], swap{to, left})
			}
		}
		sets[name] = set
	}
	return sets
})

const byEar = "by ear"

// respell returns up to limit other spellings of a word, those with the fewest swaps first.
func respell(word string, swaps []swap, limit int) (others []string) {
	type state struct{ done, rest string }
	for queue := []state{{"", "^" + word + "$"}}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		for i := range at.rest {
			for _, s := range swaps {
				if !strings.HasPrefix(at.rest[i:], s.from) {
					continue
				}
				next := state{at.done + at.rest[:i] + s.to, at.rest[i+len(s.from):]}
				if others = append(others, strings.Trim(next.done+next.rest, "^$")); len(others) == limit {
					return others
				}
				queue = append(queue, next)
			}
		}
	}
	return others
}

// Misheard returns the skeletons of the names that sound as this one is written: Варонцоф for Воронцов.
func Misheard(skeleton string) (skeletons []string) {
	const limit = 120
	set := ruleSets()[byEar]
	for _, other := range respell(skeleton, slices.Concat(set[0], set[1]), limit) {
		skeletons = append(skeletons, string(appendSounds(nil, 0, other)))
	}
	return withoutRepeats(skeletons, skeleton)
}

// Pronounced returns the skeletons that a foreign name has in the other script, where
// custom follows its sound and not its letters: Руссо for Rousseau, Jiménez for Хименес.
func Pronounced(word string) (skeletons []string) {
	const limit = 60 // for each language
	own, direction := Likeliest(word), 0
	if slices.ContainsFunc([]string{"ov", "ev", "ova", "eva", "ski", "skaia", "enko", "ovna", "evna"}, func(end string) bool { return strings.HasSuffix(own, end) }) {
		return nil
	}
	if IsCyrillic(word) {
		direction, word = 1, strings.NewReplacer("э", "е", "ъ", "ь").Replace(word)
	} else {
		word = Unmarked(word)
	}
	for language, set := range ruleSets() {
		if language == byEar {
			continue
		}
		for _, other := range respell(word, set[direction], limit) {
			skeletons = append(skeletons, Likeliest(other))
		}
	}
	return withoutRepeats(skeletons, own)
}

func withoutRepeats(skeletons []string, own string) []string {
	slices.Sort(skeletons)
	const shortest = 3
	return slices.DeleteFunc(slices.Compact(skeletons), func(s string) bool { return s == own || len(s) < shortest })
}

// unmarker knows the letters that Unicode does not take apart.
var unmarker = strings.NewReplacer("ø", "o", "æ", "ae", "œ", "oe", "ß", "ss", "đ", "d", "ð", "d", "ł", "l", "ı", "i", "ə", "e", "þ", "th")

// Unmarked returns a Latin word without its diacritics.
func Unmarked(word string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(unmarker.Replace(word)))
}

// marked lists what an unmarked letter or pair may have been.
var marked = map[string]string{
	"a": "[aàáâãåāăąəạảấầẩẫậắằẳẵặä]", "c": "[cçćč]", "d": "[dďđð]", "e": "[eèéêëēėęěəẹẻẽếềểễệ]", "g": "[gğģ]", "i": "[iìíîïīįıỉịĩ]",
	"k": "[kķ]", "l": "[lĺļľł]", "n": "[nñńņň]", "o": "[oòóôõöøōőơọỏốồổỗộớờởỡợ]", "r": "[rŕř]", "s": "[sśşšș]", "t": "[tţťț]",
	"u": "[uùúûüūůűųưụủũứừửữự]", "y": "[yýÿỳỷỹỵ]", "z": "[zźżž]",
	"ae": "[äæ]", "oe": "[öøœ]", "ue": "ü", "aa": "å", "ss": "ß", "dj": "đ", "th": "þ",
}

// spelledOut is how letters are written where their marks cannot be.
var spelledOut = map[rune]string{'ä': "ae", 'ö': "oe", 'ø': "oe", 'ü': "ue", 'å': "aa", 'đ': "dj"}

// Remarked returns a Latin word without its diacritics, with them spelled out, and with them put back for such spellings.
func Remarked(word string) []string {
	const limit = 12
	var swaps []swap
	for letter, pair := range spelledOut {
		swaps = append(swaps, swap{pair, string(letter)})
	}
	slices.SortFunc(swaps, func(a, b swap) int { return strings.Compare(a.to, b.to) })
	return withoutRepeats(append(respell(word, swaps, limit), Unmarked(word), spellOut(word)), word)
}

func spellOut(word string) string {
	var long strings.Builder
	for _, r := range word {
		if pair, ok := spelledOut[r]; ok {
			long.WriteString(pair)
		} else {
			long.WriteRune(r)
		}
	}
	return Unmarked(long.String())
}

// WithAnyMarks returns a regular expression for a Latin word with, without or with
// other diacritics: Müller, Muller and Mueller.
func WithAnyMarks(word string) string {
	letter := func(c byte) string {
		if class, ok := marked[string(c)]; ok {
			return class
		}
		return string(c)
	}
	var patterns []string
	for _, rest := range slices.Compact([]string{Unmarked(word), spellOut(word)}) {
		var pattern string
		for rest != "" {
			if whole, ok := marked[rest[:min(2, len(rest))]]; ok && len(rest) > 1 {
				pattern, rest = pattern+"("+letter(rest[0])+letter(rest[1])+"|"+whole+")", rest[2:]
			} else {
				pattern, rest = pattern+letter(rest[0]), rest[1:]
			}
		}
		patterns = append(patterns, pattern)
	}
	return "(" + strings.Join(patterns, "|") + ")"
}
