package names

import (
	"regexp"
	"slices"
	"strings"
)

var patronymicEnd = regexp.MustCompile(`(([oe]v|il|kuzm|fom|luk|nikit|sav)iC(a|u|e|em)?|([oei]v|iC)n(a|i|e|u|oi))$`)

// IsPatronymic reports whether a word has the form of one, in any case. So have some surnames: Шостакович.
func IsPatronymic(word string) bool {
	return patronymicEnd.MatchString(Likeliest(word)) || Father(word) != ""
}

// filiations are the skeletons of the Turkic words for son and daughter, which follow a father's name.
var filiations = []string{"ogli", "oglu", "ugli", "vgli", "ulu", "uli", "kizi", "gizi"}

// IsFiliation reports whether a word is оглы, кызы, уулу or the like, in any spelling.
func IsFiliation(word string) bool { return slices.Contains(filiations, Likeliest(word)) }

// Father returns the skeleton of the name to which such a word is joined, as in Эльчиноглы, or "".
func Father(word string) string {
	const shortestName = 3
	skeleton := Likeliest(word)
	for _, end := range filiations {
		if name, ok := strings.CutSuffix(skeleton, end); ok && len(name) >= shortestName {
			return name
		}
	}
	return ""
}

var particles = Words("de del della di da das dos du la le van von der den ter ten al el bin ibn де дель ди да дос дю ла ле ван фон дер ден тер аль эль бин ибн")

// IsParticle reports whether a word can be one that a surname has before it.
func IsParticle(word string) bool { return slices.Contains(particles, word) }
