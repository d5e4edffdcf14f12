// Command rebuild times `usersync rebuild` and `usersync verify` against the search engine's bulk ceiling, on services of its own.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"

	"github.com/usersync/usersync/internal/stack"
)

// step is one timed run.
type step struct {
	Name      string  `json:"name"`
	Seconds   float64 `json:"seconds"`
	PerSecond float64 `json:"usersPerSecond"`
	// OfCeiling is the rate as a share of the better ceiling run.
	OfCeiling float64 `json:"ofCeiling"`
	PeakMB    float64 `json:"peakResidentMB,omitempty"`
	// Phases are the seconds that the rebuild itself reports.
	Phases map[string]float64 `json:"phases,omitempty"`
}

type report struct {
	Users  int    `json:"users"`
	Cards  int    `json:"cards"`
	Shards int    `json:"shards"`
	Steps  []step `json:"steps"`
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
	flag.Parse()
	if r.Cards < 0 || r.Cards > r.Users {
		r.Cards = r.Users
	}
	if r.Users < 1 {
		log.Fatal("-users must be above zero")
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

	// The ceiling runs on both sides of the rebuild, so that neither gains by a warmer engine.
	for _, run := range []func() (step, error){
		func() (step, error) { return engine.run(ctx, r.Users) },
		func() (step, error) { return p.rebuild(ctx, r.Users) },
		func() (step, error) { return p.verify(ctx, r.Users, r.Cards) },
		func() (step, error) { return engine.run(ctx, r.Users) },
	} {
		s, err := run()
		if err != nil {
			return err
		}
		log.Printf("%s: %.1f s", s.Name, s.Seconds)
		r.Steps = append(r.Steps, s)
	}
	best := min(r.Steps[0].Seconds, r.Steps[len(r.Steps)-1].Seconds)
	for i := range r.Steps {
		s := &r.Steps[i]
		s.PerSecond, s.OfCeiling = float64(r.Users)/s.Seconds, best/s.Seconds
	}
	return nil
}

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
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if fmt.Printf("\n%s\n", encoded); file == "" {
		return nil
	}
	return os.WriteFile(file, encoded, 0o644)
}
