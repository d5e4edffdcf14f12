// Package draft guesses a mapping file from the host's tables and the topic's
// newest records. What it writes names fields, types and columns, and never a person.
package draft

import (
	"encoding/json/jsontext"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Ask starts the comment above a line that only a person can fill in.
const Ask = "FILL IN: "

// Section is a part of the file. It is always valid YAML: a line that waits for an answer is commented out.
type Section struct {
	key     string
	entries []entry
}

type entry struct {
	comment, line string
	asks          bool
	section       *Section
}

// In returns the subsection of that key, which appears in the file once it has an entry.
func (s *Section) In(key string) *Section {
	for _, e := range s.entries {
		if e.section != nil && e.section.key == key {
			return e.section
		}
	}
	sub := &Section{key: key}
	s.entries = append(s.entries, entry{section: sub})
	return sub
}

// Note adds a comment.
func (s *Section) Note(format string, args ...any) {
	s.entries = append(s.entries, entry{comment: fmt.Sprintf(format, args...)})
}

func (s *Section) guess(key, value, why string, args ...any) {
	s.entries = append(s.entries, entry{comment: "Guess: " + fmt.Sprintf(why, args...), line: scalar(key) + ": " + value})
}

// ask adds a line to be uncommented, with what goes in place of <blank>.
func (s *Section) ask(key, blank, question string, args ...any) {
	s.entries = append(s.entries, entry{comment: Ask + fmt.Sprintf(question, args...), line: "# " + scalar(key) + ": <" + blank + ">", asks: true})
}

// Questions returns how many lines wait for an answer.
func (s *Section) Questions() (n int) {
	for _, e := range s.entries {
		if e.asks {
			n++
		} else if e.section != nil {
			n += e.section.Questions()
		}
	}
	return n
}

func (s *Section) String() string {
	var text strings.Builder
	for _, e := range s.entries {
		if e.section != nil {
			if body := e.section.String(); body != "" {
				text.WriteString(e.section.key + ":\n")
				for line := range strings.Lines(body) {
					text.WriteString("  " + line)
				}
			}
			continue
		}
		// A name from the host must not end its comment.
		text.WriteString("# " + strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return ' '
			}
			return r
		}, e.comment) + "\n")
		if e.line != "" {
			text.WriteString(e.line + "\n")
		}
	}
	return text.String()
}

var plainScalar = regexp.MustCompile(`^-?[\pL\d_]([\pL\d_.:-]*[\pL\d_])?$`)

// scalar returns text as YAML, of which a JSON string is one form.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // what is not UTF-8 is replaced
	return string(quoted)
}

func list(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = scalar(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}
