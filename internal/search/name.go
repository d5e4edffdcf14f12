package search

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/usersync/usersync/internal/names"
	"github.com/usersync/usersync/sinks/elastic/document"
)

// Lengths in letters. In a shorter word a guess would fit too many people.
const (
	shortestTypo       = 4
	shortestWideTypo   = 5
	shortestPrefixTypo = 6
	shortestTwoTypos   = 9
	longestGuess       = 24 // no name is longer, and the engine's work grows with the length
)

// The marks of a document.FullName key, as the engine's regular expressions write them.
const (
	wordMark   = `\` + string(document.WordMark)
	partMark   = `\` + string(document.PartMark)
	restOfPart = `[^` + partMark + `]*`
)

// word is a word of a name, as typed and as it may sound.
type word struct {
	text      string
	skeletons []string // the likeliest first; none for a lone ь
	prefixes  []string // the skeletons, then what else an unfinished word may begin
}

func analyze(texts []string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		skeletons := names.Skeletons(text)
		words[i] = word{text, skeletons, slices.Concat(skeletons, names.Beginnings(text))}
	}
	return words
}

// guessable reports whether text has at least that many letters and nothing
// else: User17 is no misspelling of User18.
func guessable(text string, shortest int) bool {
	length := utf8.RuneCountInString(text)
	return length >= shortest && length <= longestGuess && !strings.ContainsFunc(text, unicode.IsDigit)
}

func (r reading) canWiden() bool {
	return r.typos && slices.ContainsFunc(r.words, func(text string) bool { return guessable(text, shortestWideTypo) })
}

func (b builder) word(w word, typos, last bool) (t tiers) {
	t.add(scoreExact, b.spelling.equal(w.text)...)
	t.add(scorePrefix, b.spelling.startWith(w.text)...)
	if len(w.skeletons) == 0 {
		return t
	}
	likeliest := w.skeletons[0]
	var nominatives, equivalents []string
	for _, skeleton := range w.skeletons {
		nominatives = append(nominatives, names.Nominatives(skeleton)...)
		equivalents = append(equivalents, names.Equivalents(skeleton)...)
	}
	for _, nominative := range nominatives {
		equivalents = append(equivalents, names.Equivalents(nominative)...)
	}
	t.add(scoreSkeleton, b.skeleton.equal(likeliest)...)
	t.add(scoreOtherReading, b.skeleton.equal(w.skeletons[1:]...)...)
	t.add(scoreSkeletonPrefix, b.skeleton.startWith(likeliest)...)
	if names.IsCyrillic(w.text) {
		t.add(scoreDeclined, b.skeleton.equal(nominatives...)...)
	} else {
		t.add(scoreLatinDeclined, b.skeleton.equal(nominatives...)...)
	}
	t.add(scoreShortForm, b.skeleton.equal(equivalents...)...)
	t.add(scoreOtherPrefix, b.skeleton.startWith(w.prefixes[1:]...)...)
	if !typos || !guessable(w.text, shortestTypo) {
		return t
	}
	t.add(scoreTypo, b.spelling.near(1, w.text)...)
	if guessable(likeliest, shortestTypo-1) {
		t.add(scoreSkeletonTypo, b.skeleton.near(1, likeliest)...)
	}
	if b.wide && guessable(w.text, shortestWideTypo) {
		b.wideGuesses(&t, w, last)
	}
	return t
}

// wideGuesses covers a typo on top of another difficulty.
func (b builder) wideGuesses(t *tiers, w word, last bool) {
	const fewest = 2 // of the readings and nominatives, since each costs a fuzzy query
	likeliest := w.skeletons[0]
	t.add(scoreMended, b.skeleton.equal(names.Mendings(w.text)...)...)
	if guessable(likeliest, shortestWideTypo) {
		nominatives := names.Nominatives(likeliest)
		t.add(scoreMended, b.skeleton.near(1, w.skeletons[1:min(len(w.skeletons), fewest)]...)...)
		t.add(scoreDeclinedTypo, b.skeleton.near(1, nominatives[:min(len(nominatives), fewest)]...)...)
	}
	if guessable(likeliest, shortestTwoTypos) {
		t.add(scoreWideGuess, b.skeleton.near(2, likeliest)...)
	}
	if last && guessable(likeliest, shortestPrefixTypo) {
		t.add(scoreWideGuess, b.skeleton.match(oneTypoThenAnything(likeliest))...)
	}
}

// oneTypoThenAnything returns a pattern for the words that start with skeleton
// but for one edit. The last letter must be right: to forgive that one would
// be to search for a shorter prefix.
func oneTypoThenAnything(skeleton string) string {
	letters := strings.Split(skeleton, "")
	var variants []string
	for i := range len(letters) - 1 {
		head, tail := strings.Join(letters[:i], ""), strings.Join(letters[i+2:], "")
		variants = append(variants, fmt.Sprintf("%[1]s(.?%[3]s|.%[2]s%[3]s|%[3]s%[2]s)%[4]s", head, letters[i], letters[i+1], tail))
	}
	return "(" + strings.Join(variants, "|") + ").*"
}

// begins returns a pattern for the start of a word of a FullName key.
func (w word) begins() string { return wordMark + "(" + strings.Join(w.prefixes, "|") + ")" }

// distinct keeps two words of the term from matching one word of the name.
// Иванов alone fits both words of "Иванов Ив", so the name must have as many
// words that start with Ив as the term has.
func (b builder) distinct(words []word) (filters []query) {
	for i, w := range words {
		if len(w.skeletons) == 0 || !guessable(w.text, 1) || slices.ContainsFunc(words[:i], func(v word) bool { return v.text == w.text }) {
			continue
		}
		alike := 0
		for _, other := range words {
			if len(other.skeletons) > 0 && slices.ContainsFunc(w.prefixes, func(prefix string) bool { return strings.HasPrefix(other.skeletons[0], prefix) }) {
				alike++
			}
		}
		if alike > 1 {
			filters = append(filters, b.fullName.match(strings.Repeat(".*"+w.begins(), alike)+".*")...)
		}
	}
	return filters
}

// bonuses prefers a surname to a patronymic that begins alike, and initials in
// their usual order: first name, then patronymic.
func (b builder) bonuses(words []word) []query {
	const longestInitial = len("zh")
	var surname, bonuses tiers
	var initials []string
	for _, w := range words {
		switch {
		case len(w.skeletons) == 0:
		case len(words) > 1 && utf8.RuneCountInString(w.text) <= longestInitial:
			initials = append(initials, partMark+w.begins()+restOfPart)
		default:
			surname.add(bonusSurname, b.fullName.startWith(string(document.WordMark)+w.skeletons[0])...)
		}
	}
	if len(surname) > 0 {
		bonuses = append(bonuses, surname.best())
	}
	if len(initials) == 1 || len(initials) == 2 {
		bonuses.add(bonusPosition, b.fullName.match(restOfPart+strings.Join(initials, "")+".*")...)
	}
	return bonuses
}
