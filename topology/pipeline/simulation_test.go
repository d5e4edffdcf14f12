package pipeline_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first schedule of the simulation")
	schedules = flag.Uint64("schedules", 10_000, "how many schedules it runs")
)

// TestSimulation drives real pipelines, rules and table stores through seeded schedules, and checks the invariants
// of docs/design.md. Any call to the log or the sink may time out, before or after it has had its effect,
// or be the replica's last; and more records may be accepted while it is under way.
func TestSimulation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorders := map[*pipeline.Rules]*telemetry.Recorder{}
		for _, rules := range processors.All {
			recorders[rules] = newRecorder(rules)
		}
		seen := map[string]int{}
		for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
			rules := processors.All[seed%uint64(len(processors.All))]
			s := &simulation{
				t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 12)), rules: rules, recorder: recorders[rules], seen: seen,
				sink:    projection{isIndex: rules == processors.SearchRules, users: map[uuid.UUID]*[2]stored{}},
				refused: map[version]bool{}, everRefused: map[version]bool{}, written: map[version]bool{},
			}
			s.run()
		}
		t.Log(seen)
		for _, event := range []string{"crash", "revoke", "timeout", "timeout after effect", "refusal", "redrive", "fetch", "superseding", "late row", "lock", "closed letter", "adopted letter", "fallback"} {
			if seen[event] == 0 && *schedules > 100 {
				t.Errorf("no schedule had a %s", event)
			}
		}
	})
}

const (
	users      = 4
	partitions = 2
)

// version is one of a user's. Erasures are counted by their offset, below zero.
type version struct {
	user uuid.UUID
	n    int64
}

type simulation struct {
	t        *testing.T
	seed     uint64
	random   *rand.Rand
	rules    *pipeline.Rules
	recorder *telemetry.Recorder
	seen     map[string]int
	story    []string

	partitions [partitions]partition
	sink       projection
	// calm ends the faults. The sink refuses the refused versions until then, and has been given the written ones.
	calm                          bool
	refused, everRefused, written map[version]bool
	sent                          [users][]snapshot
	messages                      int
}

type partition struct {
	topics
	// snapshots has each record of the source topic, with user -1 for one that is unreadable.
	snapshots []snapshot
	disk      *memoryDisk
	owner     *owner
}

// owner is one replica's time with a partition: its pipeline's Log and Sink.
type owner struct {
	*simulation
	*partition
	pipeline *pipeline.Pipeline
	read     [2]int64
	gone     bool
	// unadopted are the letters that earlier owners have left open.
	unadopted []sinks.Letter
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *simulation) note(event string) { s.seen[event]++; s.tell(event) }

func (s *simulation) tell(parts ...any) {
	if *schedules == 1 {
		s.story = append(s.story, fmt.Sprintln(parts...))
	}
}

func (s *simulation) fail(format string, args ...any) {
	s.t.Fatalf("%sinvariant %s\nrepeat with -args -seed=%d -schedules=1", strings.Join(s.story, ""), fmt.Sprintf(format, args...), s.seed)
}

func (s *simulation) run() {
	for range 20 + s.random.IntN(60) {
		i := s.random.IntN(partitions)
		switch p, step := &s.partitions[i], s.random.IntN(20); {
		case step < 7:
			s.produce()
		case p.owner == nil || p.owner.gone:
			s.assign(i)
		case step < 13:
			p.owner.accept(1 + s.random.IntN(4))
		case step < 17:
			_ = p.owner.flush() // after a failure a later step tries again
		case step == 17:
			s.redrive(p)
		case step == 18:
			p.owner.end()
		case len(p.rows) > 0:
			s.note("late row") // from a replica that was frozen
			p.rows = append(p.rows, p.rows[s.random.IntN(len(p.rows))])
		}
		time.Sleep(time.Duration(s.random.IntN(50)) * time.Millisecond)
	}
	s.calm = true
	for i := range s.partitions {
		s.drain(i)
		if s.oneIn(2) {
			s.redrive(&s.partitions[i])
			s.drain(i)
		}
		s.checkAtRest(i)
	}
}

func (s *simulation) produce() {
	user := s.random.IntN(users)
	// Not the partition that a hash of the key would give.
	p, sent := &s.partitions[user/2], s.sent[user]
	s.messages++
	next := snapshot{user: user, version: 1, company: s.random.IntN(4), message: s.messages}
	if len(sent) > 0 {
		last := sent[len(sent)-1]
		if next.version = last.version + 1; s.oneIn(2) {
			next.company = last.company
		}
	}
	switch kind := s.random.IntN(12); {
	case kind == 0:
		p.snapshots = append(p.snapshots, snapshot{user: -1})
		p.inputs[pipeline.Source] = append(p.inputs[pipeline.Source], events.Record{Key: []byte("?"), Value: []byte(personalName)})
		return
	case kind == 1:
		next = snapshot{user: user}
	case kind < 5 && len(sent) > 0:
		if next = sent[s.random.IntN(len(sent))]; kind == 2 {
			next.message = s.messages
		}
	default:
		s.sent[user] = append(sent, next)
		v := version{userID(user), next.version}
		s.refused[v] = s.oneIn(6)
		s.everRefused[v] = s.refused[v]
	}
	s.tell("produce", len(p.snapshots), next)
	p.snapshots, p.inputs[pipeline.Source] = append(p.snapshots, next), append(p.inputs[pipeline.Source], next.record())
}

// redrive sends back the letters of refused records, whose cause has been mended.
func (s *simulation) redrive(p *partition) {
	for _, letter := range p.openRefusals() {
		s.note("redrive")
		refused := p.snapshots[letter.Origin.Offset]
		s.refused[version{userID(refused.user), refused.version}] = s.refused[version{userID(refused.user), refused.version}] && s.oneIn(3)
		p.inputs[pipeline.Redrive] = append(p.inputs[pipeline.Redrive], letter.Encode())
		p.answer(letter.Origin)
	}
}

// assign does what goka does for a new owner.
func (s *simulation) assign(i int) {
	p := &s.partitions[i]
	if p.disk == nil || s.oneIn(3) {
		p.disk = newDisk(func(entry tables.Entry) {
			if !slices.ContainsFunc(p.rows, func(row tables.Entry) bool { return row.User == entry.User && bytes.Equal(row.Row, entry.Row) }) {
				s.fail("2: a row is on the disk and not in its partition of the table topic")
			}
		})
	}
	store := tables.NewStore(p.disk, p.disk.offset, 1+s.random.IntN(4))
	for offset := store.Offset() + 1; offset < int64(len(p.rows)); offset++ {
		must(0, store.Restore(p.rows[offset].User, p.rows[offset].Row))
		store.SetOffset(offset)
	}
	must(0, store.Recovered())
	if s.oneIn(10) {
		p.committed[pipeline.Source] = s.random.Int64N(p.committed[pipeline.Source] + 1) // a replay
	}
	o := &owner{simulation: s, partition: p, read: p.committed, unadopted: p.openRefusals()}
	limits := pipeline.Limits{Batch: 1 + s.random.IntN(3), Buffer: 1 + s.random.IntN(4), Backlog: 4 + s.random.IntN(4)}
	o.pipeline = pipeline.New(pipeline.Config{
		Partition: int32(i), Decoder: decoder, Rules: s.rules, Log: o, Table: store, Recorder: s.recorder, Limits: limits,
		Sink: sinks.Split(o, sinks.Batching{Size: 1 + s.random.IntN(4)}), Backoff: sinks.Backoff{Min: 20 * time.Millisecond, Max: 200 * time.Millisecond},
	})
	s.tell("assign", i, p.committed, limits)
	for input, offset := range p.committed {
		o.pipeline.Skip(pipeline.Input(input), offset)
	}
	p.owner = o
}

func (s *simulation) drain(i int) {
	p := &s.partitions[i]
	if p.owner == nil || p.owner.gone {
		s.assign(i)
	}
	for round, rested := 0, 0; rested < 2; round++ {
		p.owner.accept(1 + s.random.IntN(8))
		if err := p.owner.flush(); err != nil || round > 500 {
			s.fail("5: the partition does not drain: %v", err)
		}
		time.Sleep(100 * time.Millisecond)
		_, waiting := p.owner.pipeline.Waiters(0, 0)
		if rested++; waiting+len(p.owner.unadopted) > 0 || p.committed != [2]int64{int64(len(p.inputs[0])), int64(len(p.inputs[1]))} || p.owner.read != p.committed {
			rested = 0
		}
	}
}

func (o *owner) flush() error {
	err := o.pipeline.Flush(o.t.Context())
	for err == nil && len(o.unadopted) > 0 && o.oneIn(2) {
		o.note("adopted letter")
		must(0, o.pipeline.Adopt(o.unadopted[0]))
		o.unadopted = o.unadopted[1:]
	}
	return err
}

func (o *owner) accept(records int) {
	for ; records > 0 && !o.gone && o.pipeline.HasRoom(); records-- {
		input := pipeline.Input(o.random.IntN(2))
		if o.read[input] == int64(len(o.inputs[input])) {
			input = 1 - input
		}
		if o.read[input] == int64(len(o.inputs[input])) {
			return
		}
		o.tell("accept", input, o.read[input])
		must(0, o.pipeline.Accept(o.t.Context(), o.record(input, o.read[input]), int64(o.random.IntN(2)*100)))
		o.read[input]++
	}
}

// end is a crash, or a revocation that closes the store.
func (o *owner) end() {
	if o.oneIn(2) {
		o.note("revoke")
		must(0, o.pipeline.Table.Close())
	} else {
		o.note("crash")
	}
	o.gone, o.disk = true, o.disk.clone()
}

// call runs one request to a service, or fails before or after it.
func (o *owner) call(effect func()) error {
	if o.oneIn(3) {
		o.accept(1 + o.random.IntN(2))
	}
	switch fate := o.random.IntN(24); {
	case o.gone:
	case o.calm || fate > 3:
		effect()
		return nil
	case fate == 0:
		o.note("timeout")
	case fate == 1:
		effect()
		o.note("timeout after effect")
	case fate == 2:
		o.end()
	default:
		effect()
		o.end()
	}
	return errOutage
}

func (o *owner) Fetch(_ context.Context, input pipeline.Input, offset, _ int64) (records []pipeline.Record, next int64, err error) {
	o.note("fetch")
	err = o.call(func() { records, next = o.fetch(input, offset, 1+o.random.IntN(5)) })
	return records, next, err
}

func (o *owner) AppendRows(_ context.Context, rows []pipeline.Record) (offsets []int64, err error) {
	err = o.call(func() {
		for _, row := range rows {
			o.checkImpersonal(row.Value)
			offsets = append(offsets, o.partitions[row.Partition].appendRow(row))
		}
	})
	return offsets, err
}

func (o *owner) AppendLetters(_ context.Context, letters []sinks.Letter) error {
	return o.call(func() {
		for _, letter := range letters {
			o.checkImpersonal([]byte(letter.Code + letter.Message))
			s := o.snapshots[letter.Origin.Offset]
			if s.user >= 0 && !o.everRefused[version{userID(s.user), s.version}] {
				o.fail("5: a good record is a dead letter")
			}
			o.checkNoneHidden(letter.Origin.Offset)
			o.tell("letter", letter.Origin.Offset)
			if !bytes.Equal(letter.Record.Value, o.inputs[pipeline.Source][letter.Origin.Offset].Value) {
				o.fail("1: a dead letter does not hold its record")
			}
			o.letters = append(o.letters, letter)
		}
	})
}

func (o *owner) CloseLetters(_ context.Context, origins []sinks.Origin) error {
	return o.call(func() {
		o.note("closed letter")
		o.tell(origins)
		o.answer(origins...)
	})
}

func (o *owner) Write(_ context.Context, batch []*sinks.Change) (results []sinks.Result, err error) {
	var fault error
	results = make([]sinks.Result, len(batch))
	err = o.call(func() {
		for i, c := range batch {
			o.tell("write", c.User.ID[15], c.User.Version, c.User.CompanyID[15], c.Intent, c.Former)
			if row := o.row(c.User.ID); row.Version < c.User.Version || row.Offset < c.SourceOffset && c.Intent.Has(sinks.Erase) {
				o.fail("2: the sink is ahead of the user's partition of the table topic")
			}
			if slices.Index(sinks.Users(batch), c.User.ID) != i {
				o.fail("2: a batch has a user twice")
			}
			if c.Intent.Has(sinks.Superseding) {
				o.seen["superseding"]++
			}
			v := version{c.User.ID, c.User.Version}
			if c.Intent.Has(sinks.Erase) {
				v.n = -1 - c.SourceOffset
			}
			if !o.calm && o.oneIn(12) {
				o.note("lock")
				results[i] = sinks.Result{Outcome: sinks.Waiting, Fault: &events.Fault{Cause: events.CauseLocked}}
				continue
			}
			if c.Held != nil && c.Intent == sinks.Reread|sinks.Unsure {
				o.note("fallback")
			}
			refused := o.refused[v] && !o.calm
			o.sink.apply(c, refused)
			if o.written[v] = o.written[v] || !refused; refused {
				o.note("refusal")
				fault = &events.Fault{Cause: events.CauseRejected, Reason: "refused"}
			} else if o.oneIn(2) || i == len(batch)-1 && fault == nil {
				results[i].Outcome = sinks.Updated
			}
		}
	})
	if err != nil {
		return results, err
	}
	for i := range results {
		if fault == nil && results[i].Outcome == sinks.Pending {
			results[i].Outcome = sinks.Updated
		}
	}
	return results, fault
}

func (o *owner) Commit(input pipeline.Input, offset int64) {
	_ = o.call(func() { // a commit that is lost is made good by the next, or by reading again
		o.tell("commit", input, offset)
		o.committed[input] = offset
		if input == pipeline.Source {
			o.checkCommit(offset)
		}
	})
}
