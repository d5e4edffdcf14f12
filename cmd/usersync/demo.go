package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/usersync/usersync/internal/demo"
	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/httpapi"
	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/topology"
)

type demoCmd struct {
	Serve     bool   `help:"Keep serving even without a terminal."`
	AdminAddr string `placeholder:"HOST:PORT" help:"Address of the admin pages; by default a free loopback port."`
	Kafka     string `env:"KAFKA" enum:",embedded,apache" default:"" placeholder:"apache" help:"Use Apache Kafka instead of the embedded broker."`
}

func (*demoCmd) Help() string {
	return `The first run installs PostgreSQL and OpenSearch with micromamba, mamba or conda. The demo ignores your USERSYNC_ settings and leaves no data behind.
On a terminal it keeps serving until Ctrl-C.

Examples:

	usersync demo`
}

func (c *demoCmd) Run(ctx context.Context) error {
	fmt.Println("Starting PostgreSQL, OpenSearch and Kafka on loopback...")
	services, err := stack.Start(ctx, stack.Options{Kafka: stack.KafkaKind(c.Kafka), Search: stack.SearchOptions{QuickStart: true}})
	if err != nil {
		return err
	}
	defer services.Close()
	stateDir, err := os.MkdirTemp("", "usersync-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stateDir)

	dsn := services.Postgres.DSN("postgres")
	connections := []string{
		"USERSYNC_KAFKA_BROKERS=" + strings.Join(services.Kafka.Brokers(), ","), "USERSYNC_CRM_DSN=" + dsn,
		"USERSYNC_IDENTITY_DSN=" + dsn, "USERSYNC_ES_URLS=" + services.Search.URL(),
	}
	settings, p, err := c.configure(connections, stateDir)
	if err != nil {
		return err
	}
	settings.Migrate.ReferenceSchema = true
	if err := settings.Migrate.Run(ctx, p); err != nil {
		return err
	}
	replica := &settings.Run
	jobs, runners, err := replica.wire(ctx, p)
	if err != nil {
		return err
	}

	errDone := errors.New("the demo is over")
	err = runJobs(ctx, append(jobs, func(ctx context.Context) error {
		world, err := demo.NewWorld(replica.identityPool(ctx, p), replica.KafkaBrokers, replica.KafkaTopic)
		if err != nil {
			return err
		}
		defer world.Close()
		if err := c.tour(ctx, p, replica, runners, world); err != nil {
			return err
		}
		if !c.Serve && !isTerminal(os.Stdout) {
			return errDone
		}
		if err := invite(replica, connections); err != nil {
			return err
		}
		return world.KeepBusy(ctx)
	}))
	if errors.Is(err, errDone) || ctx.Err() != nil {
		return nil
	}
	return err
}

// configure returns every command's default settings, pointed at the demo's services and at nothing of the user's.
func (c *demoCmd) configure(connections []string, stateDir string) (*cli, *problems, error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, envPrefix) {
			_ = os.Unsetenv(name)
		}
	}
	for _, variable := range connections {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return nil, nil, err
		}
	}
	adminAddr, adminErr := stack.FreeAddr()
	apiAddr, apiErr := stack.FreeAddr()
	if c.AdminAddr != "" {
		adminAddr = c.AdminAddr
	}
	settings, p := new(cli), new(problems)
	_, err := newParser(settings, p).Parse([]string{
		"run", "--state-dir", stateDir, "--admin-addr", adminAddr, "--api-addr", apiAddr,
		"--api-jwt-secret", rand.Text() + rand.Text(), "--log-level", "error+1",
	})
	return settings, p, errors.Join(err, adminErr, apiErr)
}

func (c *demoCmd) tour(ctx context.Context, p *problems, replica *runCmd, runners []*topology.Runner, world *demo.World) error {
	showCards := func(title string) error {
		cards, err := world.Cards(ctx)
		t := newTable()
		fmt.Println("\n" + title)
		for _, card := range cards {
			t.row("  "+card.Agency, card.Name, card.Phone, card.Version, card.Comment)
		}
		return errors.Join(err, t.Flush())
	}
	if err := errors.Join(world.Seed(ctx), showCards("Client cards before:")); err != nil {
		return err
	}
	fmt.Println("\nEvents:")
	story, err := world.Play(ctx)
	if err != nil {
		return err
	}
	for _, line := range story {
		fmt.Println("  " + line)
	}
	if err := errors.Join(awaitCaughtUp(ctx, runners), showCards("Client cards after:")); err != nil {
		return err
	}

	if err := replica.index(p, nil).Refresh(ctx, replica.ESAlias); err != nil {
		return err
	}
	searcher := search.New(replica.transport(p), replica.ESAlias, replica.users(ctx, p, &replica.eventSettings))
	scope, err := search.Actor{Company: demo.Company, CanView: true}.Authorize(demo.Company)
	if err != nil {
		return err
	}
	fmt.Println("\nSearches:")
	t := newTable()
	for _, sample := range demo.Searches {
		page, err := searcher.Search(ctx, scope, search.Request{Term: sample.Term, Limit: 1})
		if err != nil {
			return err
		}
		found := "nobody"
		if len(page.Items) > 0 {
			found = fullName(page.Items[0]) + ", " + orEmpty(page.Items[0].PhoneNumber)
		}
		t.row("  "+sample.Term, sample.Shows, "-> "+found)
	}
	return t.Flush()
}

func awaitCaughtUp(ctx context.Context, runners []*topology.Runner) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for _, runner := range runners {
		for {
			if cluster, err := runner.Cluster(); err == nil {
				if state, err := cluster.GroupState(ctx, runner.Group); err == nil && state.Lag == 0 {
					break
				}
			}
			if pause.For(ctx, 100*time.Millisecond) != nil {
				return fmt.Errorf("processor %s has not caught up: %s", runner.Rules.Name, strings.Join(runner.Status().Problems, "; "))
			}
		}
	}
	return nil
}

// invite prints what there is to try while the demo serves.
func invite(replica *runCmd, connections []string) error {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, httpapi.Claims{
		ExpiresAt:   jwt.NewNumericDate(time.Now().Add(24 * time.Hour)),
		Permissions: []string{httpapi.PermissionView}, AccessScope: httpapi.ScopePlatform,
	}).SignedString([]byte(replica.APIJWTSecret))
	fmt.Printf("\nServing, with a few events a second. Ctrl-C stops everything.\n\n  Topology page  http://%s/\n", replica.AdminAddr)
	fmt.Printf("  Search API     curl -H 'Authorization: Bearer %s' 'http://%s/v1/companies/%s/users?searchTerm=shchukina'\n", token, replica.APIAddr, demo.Company)
	fmt.Printf("  Commands       export '%s'\n                 then %s status, verify, dlq list or conflicts list\n", strings.Join(connections, "' '"), os.Args[0])
	return err
}
