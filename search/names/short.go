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
