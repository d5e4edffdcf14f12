package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

type report struct {
	Started     time.Time    `json:"started"`
	CPUs        int          `json:"cpus"`
	Options     options      `json:"options"`
	Results     []*series    `json:"results"`
	Comparisons []comparison `json:"comparisons"`
	Failures    []string     `json:"failures"`
}

// series is one contender's rounds of one workload.
type series struct {
	Workload  string   `json:"workload"`
	Contender string   `json:"contender"`
	Median    sample   `json:"median"`
	Rounds    []sample `json:"rounds"`
}

var columns = []struct {
	figure   figure
	title    string
	decimals int
}{
	{eventCount, "events", 0}, {seconds, "s", 2}, {rate, "events/s", 0}, {steadyRate, "steady", 0}, {firstCommit, "s to 1st commit", 2},
	{ownCPU, "µs own", 1}, {sinkCPU, "µs sink", 1}, {brokerCPU, "µs broker", 1}, {peakRSS, "MB peak", 0}, {outdatedDocuments, "outdated", 0},
}

func newReport(o options) *report {
	return &report{Started: time.Now().UTC(), CPUs: runtime.NumCPU(), Options: o}
}

func (r *report) find(workload, contender string) *series {
	for _, s := range r.Results {
		if s.Workload == workload && s.Contender == contender {
			return s
		}
	}
	return nil
}

// add records a result and prints it.
func (r *report) add(workload, contender string, result sample) {
	s := r.find(workload, contender)
	if s == nil {
		s = &series{Workload: workload, Contender: contender, Median: sample{}}
		r.Results = append(r.Results, s)
	}
	s.Rounds = append(s.Rounds, result)
	for name := range result {
		var values []float64
		for _, round := range s.Rounds {
			values = append(values, round[name])
		}
		slices.Sort(values)
		s.Median[name] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}

	var parts []string
	for i, cell := range result.cells() {
		if cell != "-" {
			parts = append(parts, cell+" "+columns[i].title)
		}
	}
	if _, streamed := result[crmP99]; streamed {
		parts = append(parts, fmt.Sprintf("p99 %.0f ms to the CRM and %.0f ms to searchable", result[crmP99], result[searchP99]))
	}
	progress("%-21s %-11s %s", workload, contender, strings.Join(parts, ", "))
}

func (r *report) fail(workload, contender string, err error) {
	r.Failures = append(r.Failures, fmt.Sprintf("%s, %s: %v", workload, contender, err))
	progress("%-21s %-11s FAILED: %v", workload, contender, err)
}

func (s sample) cells() []string {
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = "-"
		if value, measured := s[column.figure]; measured {
			cells[i] = strconv.FormatFloat(value, 'f', column.decimals, 64)
		}
	}
	return cells
}

func (r *report) print(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nMedians; µs is CPU time an event.\n\nworkload\tcontender\trounds")
	for _, column := range columns {
		fmt.Fprint(table, "\t", column.title)
	}
	for _, s := range r.Results {
		fmt.Fprintf(table, "\n%s\t%s\t%d\t%s", s.Workload, s.Contender, len(s.Rounds), strings.Join(s.Median.cells(), "\t"))
	}
	fmt.Fprint(table, "\n\nworkload\tcomparison\tvalue\ttarget\tverdict\n")
	for _, c := range r.Comparisons {
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%s\t%s\n", c.Workload, c.What, c.Value, c.Target, c.Verdict)
	}
	if r.Options.Scale != 1 || r.Options.Reuse || len(r.Options.Env) > 0 {
		fmt.Fprintln(table, "\nThe targets are meant for a run without -scale, -reuse or -env.")
	}
	for _, failure := range r.Failures {
		summary, _, _ := strings.Cut(failure, "\n")
		fmt.Fprintln(table, "FAILED:", summary)
	}
	return table.Flush()
}

func (r *report) save(path string) error {
	if path == "" {
		return nil
	}
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
