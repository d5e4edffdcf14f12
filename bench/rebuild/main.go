// Command rebuild times `usersync rebuild` and `usersync verify` against the search engine's bulk ceiling, on services of its own.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"text/tabwriter"

	"github.com/usersync/usersync/tools/stack"
)

// step is one timed run.
type step struct {
	Name      string  `json:"name"`
	Seconds   float64 `json:"seconds"`
	PerSecond float64 `json:"usersPerSecond"`
	// OfCeiling is the rate as a share of the best ceiling run.
	OfCeiling float64 `json:"ofCeiling"`
	PeakMB    float64 `json:"peakResidentMB,omitempty"`
	// Phases are the seconds that the rebuild itself reports.
	Phases map[string]float64 `json:"phases,omitempty"`
}

type report struct {
	Users  int    `json:"users"`
	Cards  int    `json:"cards"`
	Shards int    `json:"shards"`
	Rounds int    `json:"rounds"`
	Steps  []step `json:"steps"`
	// These two are the rebuild's rate as a share of the ceiling's.
	BestOfBest     float64 `json:"bestOfBest"`
	MedianOfMedian float64 `json:"medianOfMedian"`
}

func main() {
	var (
		r      report
		binary = flag.String("binary", "bin/usersync", "the usersync to time")
		file   = flag.String("json", "", "also write the JSON to this file")
	)
	flag.IntVar(&r.Users, "users", 1_000_000, "users in the source, all in a company")
	flag.IntVar(&r.Cards, "cards", -1, "how many of them have a client card (default: all)")
	flag.IntVar(&r.Shards, "shards", 1, "shards of every index")
	flag.IntVar(&r.Rounds, "rounds", 3, "rebuilds to time")
	flag.Parse()
	if r.Cards < 0 || r.Cards > r.Users {
		r.Cards = r.Users
	}
	if min(r.Users, r.Rounds) < 1 {
		log.Fatal("-users and -rounds must be above zero")
	}
	if err := r.measure(*binary); err != nil {
		log.Fatal(err)
	}
	if err := r.print(*file); err != nil {
		log.Fatal(err)
	}
}

func (r *report) measure(binary string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	services, err := stack.Start(ctx, stack.Options{Search: stack.SearchOptions{Engine: stack.Engine(os.Getenv("SEARCH"))}})
	if err != nil {
		return err
	}
	defer services.Close()
	p := product{binary: binary, services: services, shards: r.Shards}
	if _, err := p.run(ctx, "migrate", "--reference-schema"); err != nil {
		return err
	}
	log.Printf("loading %d users and %d cards", r.Users, r.Cards)
	engine := &ceiling{url: services.Search.URL(), shards: r.Shards}
	if engine.bulks, err = populate(ctx, p.dsn(), r.Users, r.Cards); err != nil {
		return err
	}
	defer engine.bulks.Close()
	log.Print("warming the engine up")
	if _, err := engine.run(ctx, warmUpBulks); err != nil {
		return err
	}

	ceiling := func() error { return r.add(engine.run(ctx, r.Users)) }
	product := func() error {
		if _, err := p.run(ctx, "migrate"); err != nil {
			return err
		}
		if err := r.add(p.rebuild(ctx, r.Users)); err != nil {
			return err
		}
		if err := r.add(p.verify(ctx, r.Users, r.Cards)); err != nil {
			return err
		}
		// Its merges would slow the next step.
		return engine.call(ctx, http.MethodDelete, productIndices, nil)
	}
	// The ceiling runs on both sides of every rebuild, so that neither gains by a warmer engine.
	for turn := range 2*r.Rounds + 1 {
		if err := [...]func() error{ceiling, product}[turn%2](); err != nil {
			return err
		}
	}
	best := r.seconds("ceiling")[0]
	for i := range r.Steps {
		s := &r.Steps[i]
		s.PerSecond, s.OfCeiling = float64(r.Users)/s.Seconds, best/s.Seconds
	}
	r.BestOfBest, r.MedianOfMedian = best/r.seconds("rebuild")[0], median(r.seconds("ceiling"))/median(r.seconds("rebuild"))
	return nil
}

func (r *report) add(s step, err error) error {
	if err == nil {
		log.Printf("%s: %.1f s", s.Name, s.Seconds)
		r.Steps = append(r.Steps, s)
	}
	return err
}

// seconds returns the times of the steps of that name, shortest first.
func (r *report) seconds(name string) (times []float64) {
	for _, s := range r.Steps {
		if s.Name == name {
			times = append(times, s.Seconds)
		}
	}
	slices.Sort(times)
	return times
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

func (r *report) print(file string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STEP\tSECONDS\tUSERS/S\tOF CEILING\tPEAK RSS")
	for _, s := range r.Steps {
		memory := ""
		if s.PeakMB > 0 {
			memory = fmt.Sprintf("%.0f MB", s.PeakMB)
		}
		fmt.Fprintf(table, "%s\t%.1f\t%.0f\t%.2f\t%s\n", s.Name, s.Seconds, s.PerSecond, s.OfCeiling, memory)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Printf("\nrebuild / ceiling: %.2f by the best runs, %.2f by the medians\n", r.BestOfBest, r.MedianOfMedian)
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if fmt.Printf("\n%s\n", encoded); file == "" {
		return nil
	}
	return os.WriteFile(file, encoded, 0o644)
}
