package names

import (
	_ "embed" // for the table of short forms
	"strings"
	"sync"
)

//go:embed short.txt
var shortForms string

// Equivalents returns the skeletons of the full names that a short or foreign
// form stands for, and of the other forms of a full name. Two short forms of
// one name are not equivalent: Слава is no Стас.
func Equivalents(skeleton string) []string { return equivalents()[skeleton] }

var equivalents = sync.OnceValue(func() map[string][]string {
	table := map[string][]string{}
	for line := range strings.Lines(shortForms) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		fullNames, forms, _ := strings.Cut(line, ":")
		for _, fullName := range Words(fullNames) {
			for _, form := range Words(forms) {
				full, short := Likeliest(fullName), Likeliest(form)
				if full != short {
					table[short] = appendNew(table[short], full)
					table[full] = appendNew(table[full], short)
				}
			}
		}
	}
	return table
})

// petEndings are the skeletons of the suffixes that make a pet name of a full or a short one.
var petEndings = strings.Fields("eCka oCka iCka enka onka uSka iuSka iSka uSa iuSa ania unia iunia ulia iulia usia iusia usik uha iuha Cik ik ek ok ka")

// Endeared returns the skeletons of the names that an unlisted pet name is made from: Михаил for Мишаня.
func Endeared(skeleton string) (sources []string) {
	if len(Equivalents(skeleton)) > 0 {
		return nil
	}
	for _, ending := range petEndings {
		stem, ok := strings.CutSuffix(skeleton, ending)
		if !ok || len(stem) < 2 {
			continue
		}
		for _, source := range []string{stem, stem + "a", stem + "ia", stem + "ina", stem + "ei"} {
			if others := Equivalents(source); len(others) > 0 {
				sources = appendNew(appendNew(sources, source), others...)
			}
		}
	}
	return sources
}
