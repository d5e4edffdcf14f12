package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/usersync/usersync/tools/chaos/oracle"
)

// result is how one trial went.
type result struct {
	Name     string              `json:"name"`
	Seed     uint64              `json:"seed"`
	Seconds  float64             `json:"seconds"`
	Faults   map[kind]int        `json:"faults"`
	Takeover map[kind]float64    `json:"takeoverSeconds"`
	Checked  oracle.Checked      `json:"checked"`
	Findings map[oracle.Kind]int `json:"findings"`
	// Examples has one finding of each kind.
	Examples []oracle.Finding `json:"examples,omitempty"`
	// Error is any failure that is not the oracle's finding.
	Error string `json:"error,omitempty"`
	Logs  string `json:"logs"`
}

func (r result) failed() bool { return r.Error != "" || len(r.Findings) > 0 }

// missesTarget reports whether a takeover was too slow.
func (r result) missesTarget() bool {
	for how, seconds := range r.Takeover {
		if seconds > takeoverTargets[how].Seconds() {
			return true
		}
	}
	return false
}

// summary is the whole run.
type summary struct {
	Failed        int              `json:"failed"`
	Seconds       float64          `json:"seconds"`
	TotalFaults   int              `json:"totalFaults"`
	Faults        map[kind]int     `json:"faults"`
	WorstTakeover map[kind]float64 `json:"worstTakeoverSeconds"`
	Checked       oracle.Checked   `json:"checked"`
	Trials        []result         `json:"trials"`

	out io.Writer
}

func newSummary(out io.Writer) *summary {
	return &summary{out: out, Faults: map[kind]int{}, WorstTakeover: map[kind]float64{}}
}

// add counts a trial and prints it. flags are those that repeat it.
func (s *summary) add(r result, failed bool, flags string) {
	s.Trials = append(s.Trials, r)
	s.Checked.Add(r.Checked)
	before := s.TotalFaults
	for k, n := range r.Faults {
		s.Faults[k] += n
		s.TotalFaults += n
	}
	outcome := "ok"
	if failed {
		outcome = "FAILED"
	} else if r.failed() {
		outcome = "red, as it must be"
	}
	fmt.Fprintf(s.out, "%s: %s; %d users, %d faults, %.0f s", r.Name, outcome, r.Checked.Users, s.TotalFaults-before, r.Seconds)
	for _, how := range allKinds {
		if seconds, timed := r.Takeover[how]; timed {
			s.WorstTakeover[how] = max(s.WorstTakeover[how], seconds)
			fmt.Fprintf(s.out, "; takeover after %s %.1f s", how, seconds)
		}
	}
	fmt.Fprintln(s.out)
	for _, f := range r.Examples {
		fmt.Fprintf(s.out, "  %s: %d, such as user %s: %s\n", f.Kind, r.Findings[f.Kind], f.User, f.Detail)
	}
	if r.Error != "" {
		fmt.Fprintf(s.out, "  %s\n", r.Error)
	}
	if failed {
		s.Failed++
		fmt.Fprintf(s.out, "  seed:   %d\n  repeat: make chaos CHAOSFLAGS='%s'\n  logs:   %s\n", r.Seed, flags, r.Logs)
	}
}

func (s *summary) print() error {
	w := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	c := s.Checked
	fmt.Fprintf(w, "\ntrials\t%d, of which %d failed, in %.0f s\n", len(s.Trials), s.Failed, s.Seconds)
	if c.Events > 0 { // a run with drift is judged by the users table, and does not read the topic
		fmt.Fprintf(w, "events\t%d\n", c.Events)
	}
	fmt.Fprintf(w, "users\t%d\n", c.Users)
	fmt.Fprintf(w, "cards\t%d, with %d comments and %d open conflicts\n", c.Cards, c.Comments, c.Conflicts)
	fmt.Fprintf(w, "documents\t%d\n", c.Documents)
	fmt.Fprintf(w, "dead letters\t%d, of which %d are repeats and %d are refusals\n", c.Letters, c.RepeatedLetters, c.Refusals)
	fmt.Fprintf(w, "faults\t%d\n", s.TotalFaults)
	for _, k := range allKinds {
		fmt.Fprintf(w, "  %s\t%d\n", k, s.Faults[k])
	}
	for _, how := range allKinds {
		if seconds, timed := s.WorstTakeover[how]; timed {
			fmt.Fprintf(w, "worst takeover after %s\t%.1f s (target %v)\n", how, seconds, takeoverTargets[how])
		}
	}
	return w.Flush()
}
