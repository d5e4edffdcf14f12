package search

// This file is the words that cannot be checked against a user. They cost rank, and do not veto.

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/usersync/usersync/search/names"
)

var titles = names.Words(`менеджер директор руководитель начальник специалист консультант агент риелтор риэлтор брокер бухгалтер юрист инженер
	администратор секретарь ассистент помощник заместитель стажер эксперт аналитик оператор сотрудник партнер
	генеральный коммерческий исполнительный технический финансовый главный ведущий старший младший
	отдел отдела департамента продаж продажам недвижимости ооо зао пао
	manager director engineer consultant agent specialist assistant senior ceo cto cfo jr sr phd llc ltd`)

// shorter returns the reading without job titles and оглы, and also without what may be a patronymic, for users who have none.
func (r reading) shorter() (readings []reading) {
	var words []string
	patronymic := -1
	for i, w := range r.words {
		if filiation := i > 0 && names.IsFiliation(w); filiation && len(words) > 2 {
			patronymic = len(words) - 1
		} else if !filiation && !slices.Contains(titles, w) {
			words = append(words, w)
		}
	}
	short := r
	short.words, short.shortened = words, true
	if len(words) < len(r.words) && short.size() > 0 {
		readings = append(readings, short)
	}
	if len(words) < 3 {
		return readings
	}
	if patronymic < 0 {
		patronymic = findPatronymic(words)
	}
	if patronymic < 0 {
		return readings
	}
	// It follows the first name, and the surname is on the far side of both.
	surname, first := 0, patronymic-1
	if patronymic < len(words)-1 {
		surname = patronymic + 1
	}
	around := analyze([]string{words[surname], words[first]})
	if isInitial(words[surname]) || len(around[0].skeletons) == 0 || len(around[1].skeletons) == 0 {
		return readings
	}
	pattern := around[0].firstSound() + restOfPart + partMark + restOfPart + partMark
	if w := words[patronymic]; !isInitial(w) && !names.IsPatronymic(w) && len(words) == len(r.words) {
		// Only its place speaks for an unfinished one, so the others must be in theirs.
		pattern = around[0].begins() + restOfPart + partMark + around[1].begins() + restOfPart + partMark
	}
	short.words, short.needs = slices.Delete(slices.Clone(words), patronymic, patronymic+1), fullNames.match(pattern)
	if len(short.needs) == 0 {
		return readings
	}
	return append(readings, short)
}

// findPatronymic returns which of three or more words stands where one would, or -1.
func findPatronymic(words []string) int {
	last := len(words) - 1
	if i := slices.IndexFunc(words[1:], names.IsPatronymic); i >= 0 {
		return i + 1
	}
	switch {
	case isInitial(words[1]) && (isInitial(words[0]) || !isInitial(words[last])):
		return 1
	case isInitial(words[last]) || last == 2 && guessable(words[last], 1):
		return last
	}
	return -1
}

func isInitial(word string) bool {
	return utf8.RuneCountInString(word) == 1 || slices.Contains([]string{"yu", "ya", "zh", "kh", "ts", "ch", "sh"}, word)
}

// firstSound returns a pattern for the start of a word of a FullName key. It spares the engine a walk through all of them.
func (w word) firstSound() string {
	var sounds []string
	for _, prefix := range w.prefixes {
		sound, _ := utf8.DecodeRuneInString(prefix)
		sounds = append(sounds, string(sound))
	}
	return wordMark + "(" + strings.Join(slices.Compact(sounds), "|") + ")"
}
