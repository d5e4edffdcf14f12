package names

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Beginnings returns further skeleton prefixes that an unfinished word can
// grow into, where its last letter may be half of a sound: Z of Zh, Fy of Fyo.
// None of them starts with one of the word's own Skeletons.
func Beginnings(word string) []string {
	// After a few Cyrillic letters, these would add more strangers than matches.
	const shortestDoubtful = 4
	var continuations []string
	long := utf8.RuneCountInString(word) >= shortestDoubtful
	switch {
	case IsCyrillic(word) && long:
		continuations = []string{"е", "с", "ч", "ж"}
	case IsCyrillic(word):
	case long || strings.HasSuffix(word, "y") || strings.HasSuffix(word, "j"):
		continuations = []string{"h", "s", "ch", "zh", "a", "u", "e"}
	default:
		continuations = []string{"h", "s", "zh", "a", "u"}
	}
	known := Skeletons(word)
	own := len(known)
	for _, next := range continuations {
		grown := Likeliest(word + next)
		if !slices.ContainsFunc(known, func(prefix string) bool { return strings.HasPrefix(grown, prefix) }) {
			known = append(known, grown)
		}
	}
	return known[own:]
}

// declensions lists, as skeletons, each ending of an oblique case and the
// nominative endings that it replaces.
var declensions = []struct {
	oblique    string
	nominative []string
}{
	{"ogo", []string{"i", "oi"}},              // Вольского, Толстого
	{"ego", []string{"i"}},                    // Рыжего
	{"omu", []string{"i", "oi"}},              // Вольскому
	{"emu", []string{"i"}},                    // Рыжему
	{"uiu", []string{"aia"}},                  // Вольскую
	{"oi", []string{"a", "aia"}},              // Ивановой, Вольской
	{"ei", []string{"ia", "a", "aia"}},        // Марией, Наташей, Рыжей
	{"im", []string{"", "i", "oi"}},           // Ивановым, Вольским, Толстым
	{"om", []string{"", "i", "oi"}},           // Иваном, о Вольском
	{"em", []string{"", "i", "ei"}},           // Игорем, Юрием, Андреем
	{"ih", []string{"", "a"}},                 // Ивановых
	{"ia", []string{"i", ""}},                 // Юрия, Игоря
	{"iu", []string{"i", "ia", ""}},           // Юрию, Марию, Игорю
	{"a", []string{""}},                       // Ивана
	{"u", []string{"", "a"}},                  // Ивану, Анну
	{"e", []string{"", "a", "ia", "i", "ei"}}, // Иване, Анне, Наталье, Николае, Андрее
	{"i", []string{"a", "ia", ""}},            // Анны, Марии, Любови
}

// Nominatives returns the skeletons of the names that a skeleton can be a
// declined form of, those from the longest ending first.
func Nominatives(skeleton string) []string {
	var forms []string
	for _, rule := range declensions {
		stem, ok := strings.CutSuffix(skeleton, rule.oblique)
		if !ok || len(stem) < 2 {
			continue
		}
		for _, ending := range rule.nominative {
			forms = appendNew(forms, string(appendSounds([]byte(stem), 0, ending)))
		}
		if last := len(stem) - 1; rule.nominative[0] == "" && isConsonant(stem[last]) && isConsonant(stem[last-1]) {
			// The vowel that declension drops: Павла, Льва, Кравца, Волчка.
			forms = appendNew(forms, stem[:last]+"e"+stem[last:], stem[:last]+"o"+stem[last:])
		}
		if before, ok := strings.CutSuffix(stem, "ic"); ok { // Коломийца, Зайца
			forms = appendNew(forms, string(appendSounds([]byte(before), 0, "iec")), before+"iac")
		}
	}
	return slices.DeleteFunc(forms, func(form string) bool { return form == skeleton })
}

func isConsonant(sound byte) bool { return strings.IndexByte("bvgdJzklmnprstfhcCS", sound) >= 0 }

// Mendings returns the skeletons of the words one typo away from word, where
// that typo changes more than one sound: Mihkail for Mikhail, Татьчна for
// Татьяна. A fuzzy match on the skeleton finds the rest.
func Mendings(word string) []string {
	alphabet := "abcdefghijklmnopqrstuvwxyz"
	if IsCyrillic(word) {
		alphabet = "абвгдежзийклмнопрстуфхцчшщьюя"
	}
	typed := Likeliest(word)
	var mended []string
	try := func(parts ...[]rune) {
		if skeleton := Likeliest(string(slices.Concat(parts...))); !withinOneEdit(typed, skeleton) {
			mended = appendNew(mended, skeleton)
		}
	}
	letters := []rune(word)
	for i := range len(letters) + 1 {
		head, tail := letters[:i], letters[min(i+1, len(letters)):]
		try(head, tail)
		if len(tail) > 0 {
			try(head, tail[:1], letters[i:i+1], tail[1:])
		}
		for _, letter := range alphabet {
			try(head, []rune{letter}, tail)
			try(head, []rune{letter}, letters[i:])
		}
	}
	return mended
}

// withinOneEdit counts a swap of neighbours as one edit, as the engine does.
func withinOneEdit(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}

// Distance returns how many edits lie between two words, counted in the same way.
func Distance(a, b string) int {
	x, y := []rune(a), []rune(b)
	before, last, row := make([]int, len(y)+1), make([]int, len(y)+1), make([]int, len(y)+1)
	for j := range last {
		last[j] = j
	}
	for i := range x {
		row[0] = i + 1
		for j := range y {
			row[j+1] = min(last[j], last[j+1], row[j]) + 1
			if x[i] == y[j] {
				row[j+1] = min(row[j+1], last[j])
			} else if i > 0 && j > 0 && x[i] == y[j-1] && x[i-1] == y[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(y)]
}
