package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

const (
	personalName  = "Щукина"
	personalPhone = "9161234567"
)

var (
	errOutage = errors.New("timed out")
	decoder   = must(events.NewRules("RU", events.Mapping{}))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRecorder(rules *pipeline.Rules) *telemetry.Recorder {
	return telemetry.NewRecorder(&rules.Profile, decoder.NewWatch(), slog.New(slog.DiscardHandler), prometheus.NewRegistry(), nil)
}

func id(kind, n int) uuid.UUID {
	return uuid.UUID{0: byte(kind), 13: byte(n >> 16), 14: byte(n >> 8), 15: byte(n)}
}

func userID(n int) uuid.UUID { return id(1, n) }

// companyID gives 0 no company. Companies 1 and 3 share a shard.
func companyID(n int) uuid.UUID {
	if n == 0 {
		return uuid.Nil()
	}
	return id(2, n)
}

// snapshot is a user's event. Version 0 is a null value.
type snapshot struct {
	user, company, message int
	version                int64
}

func (s snapshot) record() events.Record {
	record := events.Record{Key: []byte(userID(s.user).String())}
	if s.version > 0 {
		record.Value = fmt.Appendf(nil, `{"MessageId":"%s","EventType":"pin.identity.user-upserted","ContractVersion":1,"Payload":{"UserId":"%s","Version":%d,`+
			`"FirstName":"v%[3]d","MiddleName":null,"LastName":"%s","PhoneNumber":"+7%s","Email":null,"Type":"Agent","Status":"Active","CompanyId":"%s"}}`,
			id(3, s.message), record.Key, s.version, personalName, personalPhone, companyID(s.company))
	}
	return record
}

// topics is one partition of each of a group's topics, and its commits.
type topics struct {
	inputs    [2][]events.Record
	committed [2]int64
	rows      []tables.Entry
	letters   []sinks.Letter
	// answered is how many letters there were when each source offset's was last closed or redriven.
	answered map[int64]int
}

func (t *topics) record(input pipeline.Input, offset int64) pipeline.Record {
	return pipeline.Record{Record: t.inputs[input][offset], Input: input, Offset: offset}
}

func (t *topics) answer(origins ...sinks.Origin) {
	if t.answered == nil {
		t.answered = map[int64]int{}
	}
	for _, origin := range origins {
		t.answered[origin.Offset] = len(t.letters)
	}
}

// openRefusals returns the letters for a sink's refusal that `dlq list` would show.
func (t *topics) openRefusals() (open []sinks.Letter) {
	for i, letter := range t.letters {
		if i >= t.answered[letter.Origin.Offset] && !strings.HasSuffix(letter.Code, string(events.CauseUnreadable)) {
			open = append(open, letter)
		}
	}
	return open
}

// fetch returns up to n records.
func (t *topics) fetch(input pipeline.Input, offset int64, n int) (records []pipeline.Record, next int64) {
	for next = offset; next < int64(len(t.inputs[input])) && len(records) < n; next++ {
		records = append(records, t.record(input, next))
	}
	return records, next
}

func (t *topics) appendRow(record pipeline.Record) int64 {
	t.rows = append(t.rows, tables.Entry{User: uuid.MustParse(string(record.Key)), Row: record.Value})
	return int64(len(t.rows) - 1)
}

// row returns what a recovery would find.
func (t *topics) row(user uuid.UUID) (newest tables.Row) {
	for _, entry := range t.rows {
		var row tables.Row
		if entry.User == user && row.Decode(entry.Row) == nil && row.Compare(&newest) >= 0 {
			newest = row
		}
	}
	return newest
}

// memoryDisk is a tables.Disk. It tells check of each entry that it is given.
type memoryDisk struct {
	rows   map[uuid.UUID][]byte
	offset int64
	check  func(tables.Entry)
}

func newDisk(check func(tables.Entry)) *memoryDisk {
	return &memoryDisk{rows: map[uuid.UUID][]byte{}, offset: -1, check: check}
}

func (d *memoryDisk) clone() *memoryDisk { return &memoryDisk{maps.Clone(d.rows), d.offset, d.check} }

func (d *memoryDisk) Get(user uuid.UUID) ([]byte, error) { return d.rows[user], nil }
func (d *memoryDisk) Close() error                       { return nil }

func (d *memoryDisk) Users(after uuid.UUID, limit int) ([]uuid.UUID, error) {
	users := slices.DeleteFunc(slices.SortedFunc(maps.Keys(d.rows), uuid.UUID.Compare), func(user uuid.UUID) bool { return user.Compare(after) <= 0 })
	return users[:min(len(users), limit)], nil
}

func (d *memoryDisk) Write(entries []tables.Entry, offset int64) error {
	for _, entry := range entries {
		d.check(entry)
		d.rows[entry.User] = entry.Row
	}
	d.offset = offset
	return nil
}

// stored is a card or a document.
type stored struct {
	version int64
	name    string
	company uuid.UUID
}

// projection holds a card for each user, in place 0, or a document on each of two shards.
// It forgets a delete at once, so nothing but the pipeline keeps an old snapshot out.
type projection struct {
	isIndex bool
	users   map[uuid.UUID]*[2]stored
}

func shardOf(company uuid.UUID) int { return int(company[15] % 2) }

// apply does what sinks.Intent asks of a sink. A refused document still loses its other copies.
func (p *projection) apply(c *sinks.Change, refused bool) {
	u := &c.User
	if p.users[u.ID] == nil {
		p.users[u.ID] = new([2]stored)
	}
	copies, next := p.users[u.ID], stored{u.Version, u.FirstName, u.CompanyID}
	if !p.isIndex {
		if copies[0].version < u.Version && !refused {
			copies[0] = next
		}
		return
	}
	overtaken := false
	for shard, old := range copies {
		former := slices.ContainsFunc(c.Former, func(company uuid.UUID) bool { return shardOf(company) == shard && company != u.CompanyID })
		switch {
		case c.Intent.Has(sinks.Erase), former && old.version < u.Version,
			c.Intent.Has(sinks.Unsure) && old.version <= u.Version && old.company != u.CompanyID:
			copies[shard] = stored{}
		case old.version > u.Version:
			overtaken = overtaken || c.Intent.Has(sinks.Unsure) || shard == shardOf(u.CompanyID)
		}
	}
	if u.InCompany() && !overtaken && !refused {
		copies[shardOf(u.CompanyID)] = next
	}
}

// plainLog is a pipeline.Log that never fails.
type plainLog struct {
	topics
	fetches int
}

func (l *plainLog) Fetch(_ context.Context, input pipeline.Input, offset, _ int64) ([]pipeline.Record, int64, error) {
	l.fetches++
	records, next := l.fetch(input, offset, 100)
	return slices.DeleteFunc(records, func(r pipeline.Record) bool { return r.Key == nil }), next, nil
}

func (l *plainLog) AppendRows(_ context.Context, rows []pipeline.Record) (offsets []int64, _ error) {
	for _, row := range rows {
		offsets = append(offsets, l.appendRow(row))
	}
	return offsets, nil
}

func (l *plainLog) AppendLetters(_ context.Context, letters []sinks.Letter) error {
	l.letters = append(l.letters, letters...)
	return nil
}

func (l *plainLog) CloseLetters(_ context.Context, origins []sinks.Origin) error {
	l.answer(origins...)
	return nil
}

func (l *plainLog) Commit(input pipeline.Input, offset int64) { l.committed[input] = offset }

var testBackoff = sinks.Backoff{Min: time.Second, Max: time.Minute}
