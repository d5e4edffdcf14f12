package main

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"os"
	"slices"
	"uuid"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/crm"
)

// The plain consumer and the ceilings run inside the harness.

const ceilingBatch = 1000

// task is one piece of work for a worker.
type task func(context.Context) error

// timeTasks times the tasks, which together write the backlog.
func (s *site) timeTasks(ctx context.Context, workers int, tasks []task) (sample, error) {
	m, err := s.startMeter()
	if err == nil {
		err = m.restart(os.Getpid())
	}
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, do := range tasks {
		group.Go(func() error { return do(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return m.read(len(s.data.backlog))
}

// cardsRow is an element of cardsStatement's array.
type cardsRow struct {
	Message uuid.UUID `json:"message"`
	At      int64     `json:"at"`
	ID      uuid.UUID `json:"id"`
	Version int64     `json:"version"`
	First   string    `json:"first"`
	Middle  *string   `json:"middle"`
	Last    string    `json:"last"`
	Phone   string    `json:"phone"`
}

func newCardsRow(message uuid.UUID, at int64, u events.User) cardsRow {
	return cardsRow{message, at, u.ID, u.Version, u.FirstName, orNull(u.MiddleName), u.LastName, u.Phone}
}

// statementPool connects on first use, so a run that writes only the index never does.
func (s *site) statementPool(ctx context.Context) (*pgxpool.Pool, error) {
	return pgxpool.New(ctx, s.statementDSN(fmt.Sprint("pool_max_conns=", max(partitions, s.CeilingWorkers)), "plan_cache_mode=force_generic_plan"))
}

func applyRows(pool *pgxpool.Pool, rows ...cardsRow) (task, error) {
	array, err := json.Marshal(rows)
	return func(ctx context.Context) error {
		_, err := pool.Exec(ctx, cardsStatement, array)
		return err
	}, err
}

// ceiling prepares a task for each batch of the backlog, and then times them.
func (s *site) ceiling(ctx context.Context, size int, prepare func([]event) (task, error)) (sample, error) {
	var tasks []task
	for batch := range slices.Chunk(s.data.backlog, size) {
		write, err := prepare(batch)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, write)
	}
	return s.timeTasks(ctx, s.CeilingWorkers, tasks)
}

func (s *site) indexCeiling(ctx context.Context) (sample, error) {
	return s.ceiling(ctx, ceilingBatch, func(batch []event) (task, error) {
		body, err := s.index.bulkBody(s.data.traffic, batch)
		return func(ctx context.Context) error { return s.index.bulk(ctx, body) }, err
	})
}

// runCeiling writes what Bento writes: its statement, or documents of the plain mapping.
func runCeiling(ctx context.Context, s *site) (sample, error) {
	if s.workload.sink == searchSink {
		return s.indexCeiling(ctx)
	}
	pool, err := s.statementPool(ctx)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	return s.ceiling(ctx, ceilingBatch, func(batch []event) (task, error) {
		rows := make([]cardsRow, len(batch))
		for i, e := range batch {
			rows[i] = newCardsRow(e.messageID(), int64(i), s.data.traffic.snapshot(e.user, e.version))
		}
		return applyRows(pool, rows...)
	})
}

// runOwnCeiling writes what usersync writes: through its CRM sink, or documents of its mapping.
func runOwnCeiling(ctx context.Context, s *site) (sample, error) {
	if s.workload.sink == searchSink {
		return s.indexCeiling(ctx)
	}
	pool, err := postgres.Open(ctx, s.dsn(s.name), postgres.Writing)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	cards := crm.New(pool, crm.Schema{Clients: host.Table{Name: "crm.clients"}, Documents: host.Table{Name: "crm.client_search_documents"}})
	return s.ceiling(ctx, crm.Batching.Size, func(batch []event) (task, error) {
		changes := make([]*sinks.Change, len(batch))
		for i, e := range batch {
			changes[i] = &sinks.Change{User: s.data.traffic.snapshot(e.user, e.version), MessageID: e.messageID(), SourceOffset: int64(i)}
		}
		return func(ctx context.Context) error {
			_, err := cards.Write(ctx, changes)
			return err
		}, nil
	})
}

// runPlain has a worker for each partition, which makes one transaction or request an event and commits at its end.
func runPlain(ctx context.Context, s *site) (sample, error) {
	pool, err := s.statementPool(ctx)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	var tasks []task
	for partition, end := range s.data.ends() {
		tasks = append(tasks, func(ctx context.Context) error { return s.readPlainly(ctx, pool, partition, end) })
	}
	return s.timeTasks(ctx, partitions, tasks)
}

func (s *site) readPlainly(ctx context.Context, pool *pgxpool.Pool, partition int32, end int64) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.brokers...),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: {partition: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return err
	}
	defer client.Close()
	for next := int64(0); next < end; {
		fetches := client.PollRecords(ctx, int(end-next))
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := s.writePlainly(ctx, pool, record); err != nil {
				return err
			}
			next = record.Offset + 1
		}
	}
	var commit kadm.Offsets
	commit.AddOffset(s.topic, partition, end, -1)
	return s.admin.CommitAllOffsets(ctx, s.group(s.workload.sink), commit)
}

func (s *site) writePlainly(ctx context.Context, pool *pgxpool.Pool, record *kgo.Record) error {
	var message envelope
	if err := json.Unmarshal(record.Value, &message, anyCase); err != nil {
		return err
	}
	u := message.user()
	if s.workload.sink == crmSink {
		write, err := applyRows(pool, newCardsRow(message.MessageID, record.Offset, u))
		if err != nil {
			return err
		}
		return write(ctx)
	}
	body, err := s.index.appendDocument(nil, &u)
	if err == nil {
		_, err = s.index.call(ctx, http.MethodPut, fmt.Sprintf("/_doc/%s?routing=%s", u.ID, u.CompanyID), body)
	}
	return err
}
