// Package stack runs real PostgreSQL, a real search engine and a Kafka broker
// on loopback, for the demo, the tests and the benchmarks.
//
// Servers are installed into a cache on first use. Each keeps its data in a
// temporary directory that goes away with Close, or with the calling process.
// A context passed to a Start function bounds only the start. The methods that
// stop and start one service must not be called concurrently.
package stack

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
)

// Options configures Start. The zero value starts all three services, with the
// embedded broker and with production durability.
type Options struct {
	Kafka    KafkaKind
	Broker   KafkaOptions
	Postgres PostgresOptions
	Search   SearchOptions

	// A service that is left out has a nil field in the Stack.
	NoKafka, NoPostgres, NoSearch bool
}

// Stack is a set of running services.
type Stack struct {
	Postgres *Postgres
	Search   *Search
	Kafka    *Kafka
}

// Start starts the services in parallel and returns once all of them answer.
// If one fails, none is left running.
func Start(ctx context.Context, opts Options) (*Stack, error) {
	var s Stack
	group, ctx := errgroup.WithContext(ctx)
	if !opts.NoPostgres {
		group.Go(func() (err error) {
			s.Postgres, err = StartPostgres(ctx, opts.Postgres)
			return err
		})
	}
	if !opts.NoSearch {
		group.Go(func() (err error) {
			s.Search, err = StartSearch(ctx, opts.Search)
			return err
		})
	}
	if !opts.NoKafka {
		group.Go(func() (err error) {
			s.Kafka, err = StartKafka(ctx, opts.Kafka, opts.Broker)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &s, nil
}

// Close ends every service and deletes its data.
func (s *Stack) Close() error {
	var errs []error
	if s.Kafka != nil {
		errs = append(errs, s.Kafka.Close())
	}
	if s.Search != nil {
		errs = append(errs, s.Search.Close())
	}
	if s.Postgres != nil {
		errs = append(errs, s.Postgres.Close())
	}
	return errors.Join(errs...)
}
