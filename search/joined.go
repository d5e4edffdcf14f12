package search

// This file is the names that are one word in one place and several in another.

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/usersync/usersync/search/names"
)

// wordEnd ends a word of a FullName key, and lets anything follow.
const wordEnd = "([" + wordMark + partMark + "].*)?"

// joined looks for a surname of several words that the word runs together: Бекназаров for Бек-Назаров.
// A wide search looks in all of the name, and for a first name run into the surname.
func (w word) joined(wide bool) []lookup {
	likeliest := w.skeletons[0]
	gap, before := wordMark+"?", ""
	if wide {
		gap, before = "["+wordMark+partMark+"]{0,2}", ".*"
	}
	ways := []string{strings.Join(strings.Split(likeliest, ""), gap)}
	shown := []string{likeliest}
	var swapped []string
	for at := range w.text {
		head, tail := names.Likeliest(w.text[:at]), names.Likeliest(w.text[at:])
		if len(head) < 2 || len(tail) < 2 {
			continue
		}
		if head+tail != likeliest { // their sounds have merged
			ways, shown = append(ways, head+gap+tail), append(shown, head, tail)
		}
		swapped = append(swapped, tail+partMark+wordMark+head)
	}
	lookups := matchWords(before+wordMark+"("+strings.Join(ways, "|")+")"+wordEnd, shown...)
	if wide && len(swapped) > 0 {
		lookups = append(lookups, matchWords(wordMark+"("+strings.Join(swapped, "|")+")"+wordEnd, shown...)...)
	}
	return lookups
}

var elided = strings.Fields("o d l о д л")

// joinedWithNeighbours returns the skeletons of a word run together with one or two beside it: Сеид Ахмедов for Сеидахмедов.
func joinedWithNeighbours(words []string, i int) (joined []string) {
	const mostWords, shortestLast = 3, 3 // Иванов А is no Иванова
	for from := max(i-mostWords+1, 0); from <= i; from++ {
		for last := max(i, from+1); last < min(from+mostWords, len(words)); last++ {
			// An initial before a name is no part of it, unless it is the O or D of one.
			initial := slices.ContainsFunc(words[from:last], func(w string) bool { return isInitial(w) && !slices.Contains(elided, w) })
			if !initial && utf8.RuneCountInString(words[last]) >= shortestLast {
				joined = append(joined, names.Likeliest(strings.Join(words[from:last+1], "")))
			}
		}
	}
	return joined
}
