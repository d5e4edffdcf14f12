package heal

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/pause"
)

const (
	// maxSuspects bounds the ids in memory. The walk stands still while that many are examined.
	maxSuspects = 100_000
	// chunkSize is how many suspects are read or repaired at once.
	chunkSize = 2000
	// confirmRounds is how often to wait for the processor on account of a user who keeps changing.
	confirmRounds = 3
	// repairRounds lets a repair outlast a lagging processor, which can put an old copy back on its way to the newest.
	repairRounds = 4
	repairPause  = 500 * time.Millisecond
)

// examination is one Check under way.
type examination struct {
	Check
	source *identity.Users

	mu       sync.Mutex
	report   *Report
	suspects map[uuid.UUID]struct{}
}

// difference is a user whom the projection does not show as the source does.
type difference struct {
	// user has only an id if the source lacks it.
	user     events.User
	findings []Finding
}

// versions are users with the source's version at the time when they were seen to differ.
type versions map[uuid.UUID]int64

func (v versions) ids() []uuid.UUID { return slices.Collect(maps.Keys(v)) }

func (v versions) add(d difference) { v[d.user.ID] = d.user.Version }

func (v versions) stillHold(d difference) bool {
	version, seen := v[d.user.ID]
	return seen && version == d.user.Version
}

func (e *examination) note(edit func(*Report)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	edit(e.report)
}

func (e *examination) suspect(ctx context.Context, id uuid.UUID) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.suspects[id] = struct{}{}; len(e.suspects) < maxSuspects {
		return nil
	}
	return e.examine(ctx)
}

// examine settles the suspects. One is drift only if it still differs, at the
// same version of the source, once that version's event must have been applied.
func (e *examination) examine(ctx context.Context) error {
	ids := slices.Collect(maps.Keys(e.suspects))
	clear(e.suspects)
	e.report.InFlight += len(ids)
	var (
		seen, settled = versions{}, versions{}
		obstacle      string
	)
	for round := 0; len(ids) > 0; round++ {
		changed := versions{}
		err := e.compare(ctx, ids, func(chunk []difference) error {
			for _, d := range chunk {
				if seen.stillHold(d) {
					e.count(d, obstacle)
					settled.add(d)
				} else {
					changed.add(d)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		if seen, ids = changed, changed.ids(); len(ids) == 0 || round == confirmRounds || obstacle != "" {
			break
		}
		if e.CatchUp != nil {
			if obstacle, err = e.CatchUp(ctx); err != nil {
				return err
			}
		}
	}
	if !e.Repair {
		return nil
	}
	// Those who keep changing are mended too: their events know nothing of a stray
	// copy, and writing what the source holds is right whatever is on its way.
	maps.Copy(settled, seen)
	return e.mend(ctx, settled.ids())
}

// count reports a user who differs at a version that has held still.
func (e *examination) count(d difference, obstacle string) {
	r := e.report
	if r.InFlight--; obstacle != "" {
		r.Unconfirmed, r.Why = r.Unconfirmed+1, obstacle
		return
	}
	for _, f := range d.findings {
		r.found(f)
	}
	if !e.Repair {
		e.leave(d)
	}
}

func (e *examination) leave(d difference) {
	for _, f := range d.findings {
		if f.isDrift() {
			e.report.Left[f.Kind]++
		}
	}
}

// mend repairs the users, and counts as left what a fresh comparison still
// finds. A user who changes after a repair is the stream's again.
func (e *examination) mend(ctx context.Context, ids []uuid.UUID) error {
	var (
		repaired versions
		blocked  bool
		deadline = time.Now().Add(e.Patience)
	)
	for round := 0; len(ids) > 0; round++ {
		if round > 1 {
			if err := pause.For(ctx, repairPause); err != nil {
				return err
			}
		}
		last, tried := round >= repairRounds && (!blocked || time.Now().After(deadline)), versions{}
		blocked = false
		err := e.compare(ctx, ids, func(chunk []difference) error {
			chunk = slices.DeleteFunc(chunk, func(d difference) bool { return round > 0 && !repaired.stillHold(d) })
			if last {
				for _, d := range chunk {
					e.leave(d)
				}
				return nil
			}
			for _, d := range chunk {
				tried.add(d)
			}
			again, err := e.Projection.repair(ctx, chunk)
			blocked = blocked || again
			return err
		})
		if err != nil {
			return err
		}
		repaired, ids = tried, tried.ids()
	}
	return nil
}

// compare calls each with those of the users who differ now. It reads the
// source after the projection, so that the projection cannot seem ahead of it.
func (e *examination) compare(ctx context.Context, ids []uuid.UUID, each func([]difference) error) error {
	for chunk := range slices.Chunk(ids, chunkSize) {
		judge, err := e.Projection.read(ctx, chunk)
		if err != nil {
			return err
		}
		users, err := e.source.ByID(ctx, chunk)
		if err != nil {
			return err
		}
		var differences []difference
		for _, id := range chunk {
			u := users[id]
			u.ID = id
			if findings := judge(&u); slices.ContainsFunc(findings, Finding.isDrift) {
				differences = append(differences, difference{u, findings})
			}
		}
		if err := each(differences); err != nil {
			return err
		}
	}
	return nil
}
