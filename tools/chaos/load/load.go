// Package load plays the identity service and the CRM's agents. What they do
// follows from a seed, and they wait out every outage.
package load

import (
	"context"
	_ "embed" // for the SQL
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// Partitions is the size of the source topic at the start.
const Partitions = 6

const (
	tick     = 50 * time.Millisecond
	maxBatch = 1000
	// overtimeSlowdown divides the rate once Events are published. Faults outlast
	// the load on a slow machine, and the full rate would slow it further.
	overtimeSlowdown = 4
)

var (
	//go:embed save.sql
	saveSQL string
	//go:embed edit.sql
	editSQL string
)

// Load is a stream of events and edits.
type Load struct {
	Seed uint64
	// Events is the least number to publish, at Rate a second.
	Events int
	Rate   float64

	DB            *pgxpool.Pool
	Broker, Topic string
	Controls      *Controls
}

// Run blocks until Events are published and enough is closed, and every edit is made.
func (l Load) Run(ctx context.Context, enough <-chan struct{}) error {
	edits := make(chan edit, 10*maxBatch)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(edits)
		return l.publish(ctx, enough, edits)
	})
	group.Go(func() error {
		for e := range edits {
			if err := l.exec(ctx, editSQL, e.card, e.comment, e.phone, e.user, e.remove, e.restore); err != nil {
				return fmt.Errorf("edit a card: %w", err)
			}
		}
		return nil
	})
	return group.Wait()
}

func (l Load) publish(ctx context.Context, enough <-chan struct{}, edits chan<- edit) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(l.Broker), kgo.DefaultProduceTopic(l.Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(250*time.Millisecond))
	if err != nil {
		return err
	}
	// Nothing else ends the wait for a batch that is in flight.
	closing, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(closing, producer.Close)

	people, started := newPopulation(l.Seed), time.Now()
	for sent, changes, ticks := 0, 0, time.Tick(tick); ; <-ticks {
		select {
		case <-enough:
			if sent >= l.Events {
				return nil
			}
		default:
		}
		due := int(time.Since(started).Seconds() * l.Rate)
		due = min(due, l.Events+(due-l.Events)/overtimeSlowdown)
		people.mischief = Mischief(l.Controls.mischief.Load())
		b := people.next(min(maxBatch, due-sent))
		if err := l.exec(ctx, saveSQL, slices.Collect(maps.Values(b.users)), b.cards); err != nil {
			return fmt.Errorf("save users: %w", err)
		}
		for _, e := range b.edits {
			select {
			case edits <- e:
			case <-ctx.Done():
			}
		}
		if sent += len(b.records); people.mischief&LoseEvents != 0 {
			b.records = slices.DeleteFunc(b.records, func(*kgo.Record) bool { return people.oneIn(10) })
		}
		if err := l.produce(ctx, producer, b.records, &changes); err != nil {
			return fmt.Errorf("publish: %w", err)
		}
	}
}

// produce has the producer forget the topic if that has been changed more often than it has seen.
func (l Load) produce(ctx context.Context, producer *kgo.Client, records []*kgo.Record, seen *int) error {
	c := l.Controls
	c.topic.Lock()
	defer c.topic.Unlock()
	for _, record := range records {
		// This is the partitioner of .NET's client, and is not goka's.
		record.Partition = int32(crc32.ChecksumIEEE(record.Key) % uint32(Partitions+c.added))
	}
	if *seen != c.changes {
		time.Sleep(500 * time.Millisecond) // for the broker's metadata to follow
		producer.PurgeTopicsFromClient(l.Topic)
		*seen = c.changes
	}
	return producer.ProduceSync(ctx, records...).FirstErr()
}

// exec repeats a statement until it is known to have committed, so it must be safe to repeat.
func (l Load) exec(ctx context.Context, sql string, args ...any) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		_, err := l.DB.Exec(ctx, sql, args...)
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	return err
}
