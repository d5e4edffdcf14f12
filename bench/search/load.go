package main

import (
	"context"
	"errors"
	"log"
	"time"
	"uuid"

	"github.com/cenkalti/backoff/v7"
	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/searchtest"
)

// eachBatch makes up the same people on every call. The searched company's are
// spread evenly among the rest, as years of sign-ups would leave them.
func (b *bench) eachBatch(use func([]events.User) error) error {
	const batchSize, usualCompany = 2000, 200
	c := newCrowd(1)
	others := make([]uuid.UUID, b.Documents/usualCompany)
	for i := range others {
		others[i] = c.id()
	}
	var batch []events.User
	for i := range b.Documents {
		company := others[c.IntN(len(others))]
		if i*b.Company%b.Documents < b.Company {
			company = b.company
		}
		if batch = append(batch, c.person(company)); len(batch) == batchSize || i == b.Documents-1 {
			if err := use(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return nil
}

func (b *bench) loadSource(ctx context.Context) error {
	log.Printf("writing %d users to PostgreSQL", b.Documents)
	if err := searchtest.CreateTable(ctx, b.pool); err != nil {
		return err
	}
	if err := b.eachBatch(func(users []events.User) error {
		for _, u := range users {
			if u.CompanyID == b.company && u.IsActive() {
				b.members = append(b.members, u)
			}
		}
		return searchtest.Insert(ctx, b.pool, users)
	}); err != nil {
		return err
	}
	_, err := b.pool.Exec(ctx, "VACUUM ANALYZE "+searchtest.Table)
	return err
}

// warmIndexing fills and drops a small index of each kind, so that whichever
// is loaded first does not pay for the JVM's compiler.
func (b *bench) warmIndexing(ctx context.Context, contenders ...*contender) error {
	small := *b
	small.Documents = max(min(b.Documents, 150_000), b.Company)
	for _, c := range contenders {
		scratch := *c
		scratch.index.Name += "-warmup"
		if _, err := small.loadIndex(ctx, &scratch); err != nil {
			return err
		}
		if _, err := searchtest.Call[struct{}](ctx, c.index.Transport, esapi.IndicesDeleteRequest{Index: []string{scratch.index.Name}}); err != nil {
			return err
		}
	}
	return nil
}

// loadIndex waits for merges but forces none: a live index has many segments too.
func (b *bench) loadIndex(ctx context.Context, c *contender) (loading, error) {
	log.Printf("writing %d users to the index %s", b.Documents, c.index.Name)
	if err := c.index.Create(ctx, c.mapping); err != nil {
		return loading{}, err
	}
	start := time.Now()
	cpu, err := b.engineCPU(func() error {
		if err := b.eachBatch(func(users []events.User) error { return c.index.Write(ctx, users) }); err != nil {
			return err
		}
		if err := c.index.Refresh(ctx); err != nil {
			return err
		}
		_, err := settledSize(ctx, c.index)
		return err
	})
	took, n := time.Since(start), float64(b.Documents)
	// These put the merged segments in place of the old ones, for searches and on disk.
	refreshErr := c.index.Refresh(ctx)
	_, flushErr := searchtest.Call[struct{}](ctx, c.index.Transport, esapi.IndicesFlushRequest{Index: []string{c.index.Name}})
	size, sizeErr := settledSize(ctx, c.index)
	return loading{c.index.Name, n / took.Seconds(), float64(cpu.Microseconds()) / n, size / n}, errors.Join(err, refreshErr, flushErr, sizeErr)
}

// settledSize waits until no merge is under way.
func settledSize(ctx context.Context, index searchtest.Index) (bytes float64, _ error) {
	type stats struct {
		All struct {
			Total struct {
				Merges struct{ Current int }
				Store  struct {
					Bytes float64 `json:"size_in_bytes"`
				}
			}
		} `json:"_all"`
	}
	return backoff.Retry(ctx, func() (float64, error) {
		s, err := searchtest.Call[stats](ctx, index.Transport, esapi.IndicesStatsRequest{Index: []string{index.Name}, Metric: []string{"merge", "store"}})
		if err == nil && s.All.Total.Merges.Current > 0 {
			err = errors.New("the engine is still merging")
		}
		return s.All.Total.Store.Bytes, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)))
}
