package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

// bench is the services, and the data that runs share.
type bench struct {
	options
	undoList

	brokers                []string
	postgresDSN, searchURL string
	// servers is zero for services that the harness did not start.
	servers serverPIDs

	postgresURL *url.URL
	postgres    *pgxpool.Pool
	kafka       *kgo.Client
	admin       *kadm.Client

	// The names of what has been loaded, by what it holds.
	topics, sources map[traffic]string
	templates       map[clientele]string
}

// undoList removes what was created, last first.
type undoList []func(context.Context) error

func (u *undoList) onClose(undo func(context.Context) error) { *u = append(*u, undo) }

func (u *undoList) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var errs []error
	for _, undo := range slices.Backward(*u) {
		errs = append(errs, undo(ctx))
	}
	return errors.Join(errs...)
}

func openBench(ctx context.Context, o options) (*bench, error) {
	b := &bench{options: o, topics: map[traffic]string{}, sources: map[traffic]string{}, templates: map[clientele]string{}}
	find := b.startServices
	if o.Reuse {
		find = b.reuseServices
	}
	err := find(ctx)
	if err == nil {
		err = b.connect(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

func (b *bench) startServices(ctx context.Context) error {
	progress("starting Apache Kafka, PostgreSQL and the search engine")
	services, err := stack.Start(ctx, stack.Options{
		Kafka:  stack.Apache,
		Search: stack.SearchOptions{HeapMB: 2048},
		Postgres: stack.PostgresOptions{Settings: map[string]string{
			"shared_buffers": "2GB", "max_wal_size": "8GB", "checkpoint_timeout": "30min", "maintenance_work_mem": "512MB",
		}},
	})
	if err != nil {
		return err
	}
	b.onClose(func(context.Context) error { return services.Close() })
	b.brokers, b.postgresDSN, b.searchURL = services.Kafka.Brokers(), services.Postgres.DSN("postgres"), services.Search.URL()
	b.servers = serverPIDs{postgres: services.Postgres.PID(), engine: services.Search.PID(), broker: services.Kafka.PID()}
	return nil
}

func (b *bench) reuseServices(context.Context) error {
	for _, name := range []string{testenv.KafkaVar, testenv.PostgresVar, testenv.SearchVar} {
		if os.Getenv(name) == "" {
			return fmt.Errorf("-reuse needs %s: run `make up KAFKA=apache` and source .stack/env", name)
		}
	}
	b.brokers, b.postgresDSN = strings.Split(os.Getenv(testenv.KafkaVar), ","), os.Getenv(testenv.PostgresVar)
	b.searchURL = strings.TrimRight(os.Getenv(testenv.SearchVar), "/")
	return nil
}

func (b *bench) connect(ctx context.Context) (err error) {
	if b.postgresURL, err = url.Parse(b.postgresDSN); err != nil || b.postgresURL.Host == "" {
		return fmt.Errorf("%s must be a postgres:// URL", testenv.PostgresVar)
	}
	if b.postgres, err = pgxpool.New(ctx, b.postgresDSN); err != nil {
		return err
	}
	b.onClose(func(context.Context) error { b.postgres.Close(); return nil })
	// Like .NET's client by default, the producer lingers 5 ms and does not compress.
	b.kafka, err = kgo.NewClient(kgo.SeedBrokers(b.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(5*time.Millisecond), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(128<<10), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		return err
	}
	b.onClose(func(context.Context) error { b.kafka.Close(); return nil })
	b.admin = kadm.NewClient(b.kafka)
	return nil
}

// newName returns a name that suits a topic, a group, a database and an index.
func newName() string { return "bench_" + uuid.New().String()[:8] }

// shared returns the name of what load made for a key, calling it on first use.
func shared[K comparable](made map[K]string, key K, load func(name string) error) (string, error) {
	if made[key] == "" {
		name := newName()
		if err := load(name); err != nil {
			return "", err
		}
		made[key] = name
	}
	return made[key], nil
}

// poll calls done at every interval until it says so or fails.
func poll(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	for {
		finished, err := done()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case finished || err != nil:
			return err
		}
		time.Sleep(interval)
	}
}

var began = time.Now()

func progress(format string, args ...any) {
	fmt.Printf("%6s  %s\n", time.Since(began).Round(time.Second), fmt.Sprintf(format, args...))
}
