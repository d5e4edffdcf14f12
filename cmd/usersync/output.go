package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// list prints any number of items as they come, as a JSON array or as a table that is aligned a page at a time.
type list[T any] struct {
	output
	none    string
	heading []any
	cells   func(T) []any
	out     *bufio.Writer
	table   *table
	items   int
}

func newList[T any](o output, none string, heading []any, cells func(T) []any) *list[T] {
	out := bufio.NewWriter(os.Stdout)
	return &list[T]{output: o, none: none, heading: heading, cells: cells, out: out, table: tableOn(out)}
}

func (l *list[T]) add(item T) error {
	const page = 1000
	if l.items++; l.JSON {
		text, err := json.MarshalIndent(item, "  ", "  ")
		separator := ",\n  "
		if l.items == 1 {
			separator = "[\n  "
		}
		if err == nil {
			_, err = l.out.WriteString(separator + string(text))
		}
		return err
	}
	if l.items == 1 {
		l.table.row(l.heading...)
	}
	if l.table.row(l.cells(item)...); l.items%page != 0 {
		return nil
	}
	return l.table.Flush()
}

func (l *list[T]) end() error {
	switch {
	case l.JSON && l.items == 0:
		l.table.line("[]")
	case l.JSON:
		fmt.Fprint(l.out, "\n]\n")
	case l.items == 0:
		l.table.line("%s", l.none)
	}
	return errors.Join(l.table.Flush(), l.out.Flush())
}

// table prints aligned columns. A line with one cell ends a block of them.
type table struct{ *tabwriter.Writer }

func newTable() *table             { return tableOn(os.Stdout) }
func tableOn(out io.Writer) *table { return &table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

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
