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
)

const (
	// maxSuspects is how many of the source's users are screened before their suspects are examined.
	maxSuspects = 100_000
	// chunkSize is how many suspects are read or mended at once.
	chunkSize = 2000
	// confirmRounds is how often to wait for the processor on account of a user who keeps changing.
	confirmRounds = 3
)

// examination is one Check under way.
type examination struct {
	Check
	source *identity.Users

	mu       sync.Mutex
	report   *Report
	suspects map[uuid.UUID]struct{}
	// longChanged are those of a pass whose event can hardly be on its way. Nobody reads a pass's
	// counts, so they need no second look before the one that mending takes.
	longChanged versions
	disputes    disputes
}

func newExamination(check Check, source *identity.Users) *examination {
	return &examination{
		Check: check, source: source, report: check.Projection.newReport(),
		suspects: map[uuid.UUID]struct{}{}, longChanged: versions{}, disputes: disputes{users: versions{}, kinds: map[Kind]int{}},
	}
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

// drift keeps the findings that this check is about.
func (e *examination) drift(findings []Finding) []Finding {
	return drift(e.Projection, findings, e.Cause != Pass, e.source)
}

func (e *examination) suspect(u *events.User) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Cause == Pass && !u.UpdatedAt.IsZero() && time.Since(u.UpdatedAt) > time.Minute {
		e.longChanged[u.ID] = u.Version
	} else {
		e.suspects[u.ID] = struct{}{}
	}
}

// examine settles the suspects. One is drift only if it still differs, at the
// same version of the source, once that version's event must have been applied.
func (e *examination) examine(ctx context.Context) error {
	ids := slices.Collect(maps.Keys(e.suspects))
	clear(e.suspects)
	e.report.InFlight += len(ids)
	var (
		seen, settled = versions{}, e.longChanged
		obstacle      string
	)
	e.longChanged = versions{}
	for round := 0; len(ids) > 0; round++ {
		changed, newest := versions{}, time.Time{}
		err := e.compare(ctx, ids, func(chunk []difference) error {
			for _, d := range chunk {
				if seen.stillHold(d) || e.Group == nil {
					e.count(d, obstacle)
					settled.add(d)
					continue
				}
				changed.add(d)
				// A repair need not wait for an old change, or for an absence, which has a wait of its own.
				if at := d.user.UpdatedAt; !e.Repair || at.IsZero() && d.user.Version > 0 {
					newest = time.Now()
				} else if at.After(newest) {
					newest = at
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
		if obstacle, err = e.Group.CatchUp(ctx, newest); err != nil {
			return err
		}
	}
	if !e.Repair {
		return nil
	}
	// Those who keep changing are mended too: their events know nothing of a stray
	// copy, and writing what the source holds is right whatever is on its way.
	maps.Copy(settled, seen)
	return e.repair(ctx, settled, e.Force)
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
		countKinds(r.Left, d)
	}
}

func countKinds(counts map[Kind]int, d difference) {
	for _, f := range d.findings {
		if f.IsDrift() {
			counts[f.Kind]++
		}
	}
}

// compare calls each with those of the users who differ now. It reads the
// source after the projection, so that the projection cannot seem ahead of it.
func (e *examination) compare(ctx context.Context, ids []uuid.UUID, each func([]difference) error) error {
	if len(ids) == 0 {
		return nil
	}
	if err := e.Projection.refresh(ctx); err != nil {
		return err
	}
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
			if findings := judge(&u); len(e.drift(findings)) > 0 {
				differences = append(differences, difference{u, append(e.drift(findings), excuses(findings)...)})
			}
		}
		if err := each(differences); err != nil {
			return err
		}
	}
	return nil
}
