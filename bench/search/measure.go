package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"uuid"

	"github.com/usersync/usersync/search"
)

type question struct {
	term   string
	wanted uuid.UUID
}

// sample is what one contender did with a set of questions.
type sample struct {
	latencies []time.Duration
	cpu       time.Duration
	found     int
	failed    int
}

// ask sends the questions one at a time. A refusal counts as a failure, with
// the time that it took: the literal query can have too many clauses.
func (s *sample) ask(ctx context.Context, c *contender, questions []question) error {
	for _, q := range questions {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+"?searchTerm="+url.QueryEscape(q.term), nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+c.token)
		start := time.Now()
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(response.Body)
		s.latencies = append(s.latencies, time.Since(start))
		_ = response.Body.Close()
		if err != nil {
			return err
		}
		var page search.Page
		if response.StatusCode != http.StatusOK || json.Unmarshal(body, &page) != nil {
			s.failed++
		}
		if slices.ContainsFunc(page.Items, func(item search.Item) bool { return item.UserID == q.wanted }) {
			s.found++
		}
	}
	return nil
}

func (s *sample) add(other sample) {
	s.latencies = append(s.latencies, other.latencies...)
	s.cpu, s.found, s.failed = s.cpu+other.cpu, s.found+other.found, s.failed+other.failed
}

type figures struct {
	P50       float64 `json:"p50Ms"`
	P99       float64 `json:"p99Ms"`
	EngineCPU float64 `json:"engineCpuMs"` // a query
	Found     int     `json:"found"`       // queries with the user that they were made from on the first page
	Failed    int     `json:"failed"`
}

func (s *sample) figures() figures {
	slices.Sort(s.latencies)
	n := float64(len(s.latencies))
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	percentile := func(p float64) float64 { return ms(s.latencies[int(math.Ceil(p*n))-1]) }
	return figures{percentile(0.5), percentile(0.99), ms(s.cpu) / n, s.found, s.failed}
}

func figuresOf(samples []sample) (all []figures) {
	for i := range samples {
		all = append(all, samples[i].figures())
	}
	return all
}

type row struct {
	Class   string `json:"class"`
	Queries int    `json:"queries"`
	// Figures are in the order of the report's indices.
	Figures []figures `json:"figures"`
}

// loading is what it took to fill an index, merges included.
type loading struct {
	Name      string  `json:"name"`
	Rate      float64 `json:"documentsPerSecond"`
	EngineCPU float64 `json:"engineCpuMicros"` // a document
	Bytes     float64 `json:"bytes"`           // a document
}

type report struct {
	Options options   `json:"options"`
	Indices []loading `json:"indices"`
	Rows    []row     `json:"classes"`
}

func (r report) writeTable(w io.Writer) error {
	var text strings.Builder
	text.WriteString("\t\t")
	for _, index := range r.Indices {
		text.WriteString(index.Name + "\t\t\t\t\t")
	}
	text.WriteString("\nclass\tqueries\t" + strings.Repeat("p50 ms\tp99 ms\tCPU ms\tfound\tfailed\t", len(r.Indices)) + "\n")
	for _, row := range r.Rows {
		fmt.Fprintf(&text, "%s\t%d\t", row.Class, row.Queries)
		for _, f := range row.Figures {
			fmt.Fprintf(&text, "%.1f\t%.1f\t%.1f\t%d\t%d\t", f.P50, f.P99, f.EngineCPU, f.Found, f.Failed)
		}
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "\n%d documents, %d of them in the searched company.\nindex\tdocuments/s\tengine CPU µs\tbytes\t\n", r.Options.Documents, r.Options.Company)
	for _, index := range r.Indices {
		fmt.Fprintf(&text, "%s\t%.0f\t%.0f\t%.0f\t\n", index.Name, index.Rate, index.EngineCPU, index.Bytes)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}
