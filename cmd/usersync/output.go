package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
)

// output is the flag of the commands that report.
type output struct {
	JSON bool `help:"Print JSON."`
}

// show prints value as JSON where that was asked for, and otherwise calls text.
func show[T any](o output, value T, text func(t *table)) error {
	if o.JSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	t := newTable()
	text(t)
	return t.Flush()
}

// table prints aligned columns. A line with one cell ends a block of them.
type table struct{ *tabwriter.Writer }

func newTable() *table { return &table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)} }

// row prints the cells. Control characters, which a name could use on the terminal, become spaces.
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = strings.Map(func(r rune) rune {
			if r < ' ' || r >= 0x7f && r < 0xa0 {
				return ' '
			}
			return r
		}, fmt.Sprint(cell))
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

func (t *table) line(format string, args ...any) { t.row(fmt.Sprintf(format, args...)) }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
