package search

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/usersync/usersync/search/names"
	"github.com/usersync/usersync/sinks/elastic/document"
)

// Lengths in letters. In a shorter word a guess would fit too many people.
const (
	shortestTypo     = 4
	shortestWideTypo = 5
	shortestJoined   = 5
	shortestTwoTypos = 9
	loneMargin       = 3  // more, for the widest guesses about a term of one word
	longestGuess     = 24 // no name is longer, and the engine's work grows with the length
)

// longestInPattern keeps a regular expression within the engine's limits on
// its length and on the work of compiling it.
const longestInPattern, longestJoined = 12, 18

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
		sounds := names.Skeletons(text)
		words[i] = word{text, sounds, slices.Concat(sounds, names.Beginnings(text))}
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
	const longestName = 4 // words; wide guesses are the costliest part of a query
	return r.typos && len(r.words) <= longestName && slices.ContainsFunc(r.words, func(text string) bool { return guessable(text, shortestTypo) })
}

func (w word) tiers(typos, wide bool) (t tiers) {
	t.add(scoreExact, spellings.equal(w.text)...)
	t.add(scorePrefix, spellings.startWith(w.text)...)
	if len(w.skeletons) == 0 {
		return t
	}
	likeliest := w.skeletons[0]
	if father := names.Father(w.text); father != "" {
		t.add(scoreDeclined, skeletons.equal(father)...)
	}
	var nominatives, equivalents []string
	for _, skeleton := range w.skeletons {
		nominatives = append(nominatives, names.Nominatives(skeleton)...)
		equivalents = append(equivalents, names.Equivalents(skeleton)...)
	}
	for _, nominative := range nominatives {
		equivalents = append(equivalents, names.Equivalents(nominative)...)
	}
	t.add(scoreSkeleton, skeletons.equal(likeliest)...)
	t.add(scoreOtherReading, skeletons.equal(w.skeletons[1:]...)...)
	t.add(scoreSkeletonPrefix, skeletons.startWith(likeliest)...)
	if names.IsCyrillic(w.text) {
		t.add(scoreDeclined, skeletons.equal(nominatives...)...)
	} else {
		t.add(scoreLatinDeclined, skeletons.equal(nominatives...)...)
	}
	t.add(scoreShortForm, skeletons.equal(equivalents...)...)
	t.add(scorePetName, skeletons.equal(names.Endeared(likeliest)...)...)
	t.add(scoreOtherPrefix, skeletons.startWith(w.prefixes[1:]...)...)
	// A well-known first name is taken at its word, unless nobody has it:
	// Ирина is rarely a slip for Арина, and fuzzy queries are the dear ones.
	if known := len(names.Equivalents(likeliest)) > 0; known && !wide || !typos || !guessable(w.text, shortestTypo) {
		return t
	}
	t.add(scoreTypo, spellings.near(oneEditFrom, w.text)...)
	if guessable(likeliest, shortestTypo-1) {
		t.add(scoreSkeletonTypo, skeletons.near(oneEditFrom, likeliest)...)
	}
	return t
}

// otherSpellings are for a word as it was typed. The engine compiles each pattern, so the dear ones wait for the wide round.
func (w word) otherSpellings(t *tiers, wide, alone bool) {
	if len(w.skeletons) == 0 {
		return
	}
	if plain := names.Unmarked(w.text); guessable(w.text, shortestInside) && count(plain, isLatin) == len(plain) {
		if t.add(scoreOtherMarks, spellings.equal(names.Remarked(w.text)...)...); wide {
			t.add(scoreOtherMarks, spellings.match(names.WithAnyMarks(w.text))...)
		}
	}
	likeliest := w.skeletons[0]
	familiar := len(names.Equivalents(likeliest)) > 0 || names.IsPatronymic(w.text)
	if guessable(w.text, shortestJoined) && (wide || !familiar) {
		t.add(scoreJoined, w.joined(wide && len(likeliest) <= longestJoined)...)
	}
	if wide && guessable(w.text, shortestWideTypo) {
		t.add(scoreRespelled, skeletons.equal(names.Misheard(likeliest)...)...)
	}
	if wide && guessable(w.text, 2) && (!alone || guessable(w.text, shortestTypo)) && (!familiar || !guessable(w.text, shortestTwoTypos-2)) {
		t.add(scoreRespelled, skeletons.equal(names.Pronounced(w.text)...)...)
	}
}

// wideGuesses covers a typo on top of another difficulty. A word that stands
// alone must be longer for the same guess, as nothing else narrows it down.
func (w word) wideGuesses(t *tiers, alone, last bool) {
	if len(w.skeletons) == 0 || !guessable(w.text, shortestWideTypo) {
		return
	}
	likeliest, mendings := w.skeletons[0], names.Mendings(w.text)
	t.add(scoreMended, skeletons.equal(mendings...)...)
	if !guessable(likeliest, shortestWideTypo-1) {
		return
	}
	const fewest = 2 // of the readings and nominatives, since each costs a fuzzy query
	t.add(scoreMended, skeletons.near(oneEditFrom, w.skeletons[1:min(len(w.skeletons), fewest)]...)...)

	// A lone Гулиева is a woman rather than a mistyped genitive of Гурьев.
	if nominatives := names.Nominatives(likeliest); len(nominatives) > 0 && (!alone || !strings.HasSuffix(likeliest, "a")) {
		t.add(scoreDeclinedTypo, skeletons.near(oneEditFrom, nominatives[:min(len(nominatives), fewest)]...)...)
		var mendedNominatives []string
		for _, mended := range mendings {
			forms := names.Nominatives(mended)
			mendedNominatives = append(mendedNominatives, forms[:min(len(forms), 1)]...)
		}
		t.add(scoreDeclinedTypo, skeletons.equal(mendedNominatives...)...)
	}
	margin := 0
	if alone {
		margin = loneMargin
	}
	if guessable(w.text, shortestTwoTypos+margin) {
		t.add(scoreWideGuess, skeletons.near(twoEditsFrom, likeliest)...)
	}
	if last && guessable(w.text, shortestWideTypo+margin) && len(likeliest) <= longestInPattern {
		t.add(scoreWideGuess, skeletons.match("("+withOneTypo(likeliest)+").*")...)
	}
}

// withOneTypo returns the alternatives of a pattern for a word with one edit, other than a letter more at its end.
func withOneTypo(skeleton string) string {
	letters := strings.Split(skeleton, "")
	variants := []string{strings.Join(letters[:len(letters)-1], "") + "(.?|." + letters[len(letters)-1] + ")"}
	for i := range len(letters) - 1 {
		head, tail := strings.Join(letters[:i], ""), strings.Join(letters[i+2:], "")
		variants = append(variants, fmt.Sprintf("%[1]s(.?%[3]s|.%[2]s%[3]s|%[3]s%[2]s)%[4]s", head, letters[i], letters[i+1], tail))
	}
	return strings.Join(variants, "|")
}

// begins returns a pattern for the start of a word of a FullName key.
func (w word) begins() string {
	starts := make([]string, len(w.prefixes))
	for i, prefix := range w.prefixes {
		starts[i] = fmt.Sprintf("%.*s", longestInPattern, prefix)
	}
	return wordMark + "(" + strings.Join(starts, "|") + ")"
}

// distinct keeps two words of the term from matching one word of the name.
// Иванов alone fits both words of "Иванов Ив", so the name must have as many
// words that start with Ив as the term has.
func distinct(words []word) (filters []lookup) {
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
			filters = append(filters, fullNames.match(fmt.Sprintf("(.*%s){%d}.*", w.begins(), alike))...)
		}
	}
	return filters
}

// bonuses prefers a surname or a first name to a patronymic that begins alike,
// and initials in their usual order: first name, then patronymic.
func bonuses(words []word) (all []tiers) {
	const longestInitial = len("zh")
	var surname, position tiers
	var given []string // what should follow the surname
	for i, w := range words {
		if len(w.skeletons) == 0 {
			continue
		}
		initial := len(words) > 1 && utf8.RuneCountInString(w.text) <= longestInitial
		if !initial {
			start := string(document.WordMark) + w.skeletons[0]
			surname.add(bonusSurnameStart, fullNames.startWith(start)...)
			surname.add(bonusWholeSurname, fullNames.startWith(start+string(document.PartMark))...)
		}
		if initial || len(words) == 2 && i == 1 && len(given) == 0 && guessable(w.text, 1) {
			given = append(given, partMark+w.begins()+restOfPart)
		}
	}
	if len(surname) > 0 {
		all = append(all, surname)
	}
	if len(given) == 1 || len(given) == 2 {
		position.add(bonusPosition, fullNames.match(restOfPart+strings.Join(given, "")+".*")...)
		all = append(all, position)
	}
	return all
}
