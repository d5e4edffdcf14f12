// Command search measures the people search through HTTP, beside the
// specification's literal multi_match, on services that it starts itself.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
	"uuid"

	"github.com/alecthomas/kong"
	"github.com/golang-jwt/jwt/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/procfs"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/httpapi"
	"github.com/usersync/usersync/search/searchtest"
	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/tools/stack"
)

type options struct {
	Documents int    `json:"documents" default:"1000000" help:"Users in all."`
	Company   int    `json:"company" default:"5000" help:"Users in the company that is searched."`
	Queries   int    `json:"queries" default:"300" help:"Timed queries in each class."`
	Warmup    int    `json:"warmup" default:"500" help:"Untimed queries in each class, sent first."`
	Shards    int    `json:"shards" default:"1" help:"Shards of each index."`
	HeapMB    int    `json:"heapMb" default:"1024" help:"The engine's heap."`
	JSON      string `json:"-" placeholder:"FILE" help:"Write the JSON report here instead of after the table."`
}

// Validate is called by kong.
func (o options) Validate() error {
	if o.Company < 1000 || o.Documents < o.Company || o.Queries < 1 || o.Warmup < 0 {
		return errors.New("--company must be from 1000 to --documents, --queries at least 1 and --warmup at least 0")
	}
	return nil
}

func main() {
	var opts options
	cli := kong.Parse(&opts, kong.Name("bench/search"), kong.Description("Measure search latency. Needs Linux, for the engine's CPU time."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, opts)
	stop()
	cli.FatalIfErrorf(err)
}

// contender is an index and the HTTP API over it.
type contender struct {
	index      searchtest.Index
	mapping    []byte
	searcher   httpapi.Searcher
	url, token string
}

// bench is one run.
type bench struct {
	options
	engine  procfs.Proc
	pool    *pgxpool.Pool
	company uuid.UUID
	members []events.User // the company's active users
}

func run(ctx context.Context, opts options) (err error) {
	services, err := stack.Start(ctx, stack.Options{NoKafka: true, Search: stack.SearchOptions{HeapMB: opts.HeapMB}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, services.Close()) }()
	b := &bench{options: opts, company: newCrowd(0).id()}
	if b.engine, err = procfs.NewProc(services.Search.PID()); err != nil {
		return err
	}
	if b.pool, err = pgxpool.New(ctx, services.Postgres.DSN("postgres")); err != nil {
		return err
	}
	defer b.pool.Close()
	transport, err := searchtest.Connect(services.Search.URL())
	if err != nil {
		return err
	}
	var all []*contender
	for _, profile := range []document.Profile{document.Full, document.Lean} {
		all = append(all, &contender{
			index:    searchtest.Index{Transport: transport, Name: string(profile), Append: profile.Append},
			mapping:  profile.IndexBody(opts.Shards),
			searcher: search.New(transport, string(profile), searchtest.Source(b.pool, searchtest.Table)),
		})
	}
	plain := searchtest.Index{Transport: transport, Name: "multi_match", Append: appendLiteral}
	all = append(all, &contender{index: plain, mapping: fmt.Appendf(nil, literalMapping, opts.Shards), searcher: literal{plain, b.pool, b.company}})

	result := report{Options: opts}
	if err := b.loadSource(ctx); err != nil {
		return err
	}
	if err := b.warmIndexing(ctx, all...); err != nil {
		return err
	}
	for _, c := range all {
		server, err := b.serve(ctx, c)
		if err != nil {
			return err
		}
		defer server.Close()
		loaded, err := b.loadIndex(ctx, c)
		if err != nil {
			return err
		}
		result.Indices = append(result.Indices, loaded)
	}
	log.Print("warming up")
	if _, err := b.compare(ctx, newCrowd(2), opts.Warmup, all); err != nil {
		return err
	}
	log.Print("measuring")
	if result.Rows, err = b.compare(ctx, newCrowd(3), opts.Queries, all); err != nil {
		return err
	}
	return publish(result)
}

func (b *bench) serve(ctx context.Context, c *contender) (*httptest.Server, error) {
	secret := rand.Text() + rand.Text()
	handler, err := httpapi.New(ctx, c.searcher, httpapi.Config{JWTSecret: secret})
	if err != nil {
		return nil, err
	}
	c.token, err = jwt.NewWithClaims(jwt.SigningMethodHS256, httpapi.Claims{
		ExpiresAt:   jwt.NewNumericDate(time.Now().Add(24 * time.Hour)),
		Permissions: []string{httpapi.PermissionView}, AccessScope: httpapi.ScopeOrganization, CompanyID: b.company.String(),
	}).SignedString([]byte(secret))
	if err != nil {
		return nil, err
	}
	server := httptest.NewServer(handler)
	c.url = server.URL + "/v1/companies/" + b.company.String() + "/users"
	return server, nil
}

// compare puts the same questions to every contender, class by class.
func (b *bench) compare(ctx context.Context, c crowd, queries int, all []*contender) (rows []row, err error) {
	if queries == 0 {
		return nil, nil
	}
	totals := make([]sample, len(all))
	for _, class := range classes {
		var questions []question
		for tries := 0; len(questions) < queries; tries++ {
			u := &b.members[c.IntN(len(b.members))]
			if term := class.term(c, u); term != "" {
				questions = append(questions, question{strings.TrimSpace(term), u.ID})
			} else if tries > 10_000*queries {
				return nil, fmt.Errorf("nobody suits the class %s: raise --company", class.name)
			}
		}
		samples := make([]sample, len(all))
		for i, asked := range all {
			if samples[i].cpu, err = b.engineCPU(func() error { return samples[i].ask(ctx, asked, questions) }); err != nil {
				return nil, err
			}
			totals[i].add(samples[i])
		}
		rows = append(rows, row{class.name, queries, figuresOf(samples)})
	}
	return append(rows, row{"all", queries * len(classes), figuresOf(totals)}), nil
}

// engineCPU returns the CPU time that the engine's process used during work.
func (b *bench) engineCPU(work func() error) (time.Duration, error) {
	before, err := b.engine.Stat()
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := b.engine.Stat()
	return time.Duration((after.CPUTime() - before.CPUTime()) * float64(time.Second)), err
}

func publish(result report) error {
	if err := result.writeTable(os.Stdout); err != nil {
		return err
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	encoded = append(encoded, '\n')
	if result.Options.JSON != "" {
		err = os.WriteFile(result.Options.JSON, encoded, 0o600)
	} else {
		_, err = os.Stdout.Write(encoded)
	}
	if failed := result.Rows[len(result.Rows)-1].Figures[0].Failed; err == nil && failed > 0 {
		return fmt.Errorf("%d of usersync's searches failed, so its figures do not count", failed)
	}
	return err
}
