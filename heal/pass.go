package heal

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/topology"
)

// progress is the pass's note in its partition's commit, from which the next owner goes on.
type progress struct {
	// Next is when the next pass is due, and Started when the last one began.
	Next    time.Time `json:"next,omitzero"`
	Started time.Time `json:"started,omitzero"`
	// Partitions is how many the source topic had then.
	Partitions int `json:"partitions,omitzero"`
	// A Running pass has dealt with Done of Total users, up to After. One in a Hurry does not pace itself.
	Running bool      `json:"running,omitzero"`
	Hurry   bool      `json:"hurry,omitzero"`
	After   uuid.UUID `json:"after,omitzero"`
	Done    int64     `json:"done,omitzero"`
	Total   int64     `json:"total,omitzero"`
	// Proved is the start of the last pass that left nothing wrong. Problem is why the latest has not.
	Proved  time.Time `json:"proved,omitzero"`
	Problem string    `json:"problem,omitempty"`
}

// progressIn takes a note that cannot be read for none, which starts a pass.
func progressIn(note []byte) (p progress) {
	if json.Unmarshal(note, &p) != nil {
		return progress{}
	}
	return p
}

// pass compares every user with the projection, again and again. With a source, the owner of
// partition 0 walks that. With none, each owner walks its partition's rows.
type pass struct {
	*Healer
	partition topology.Owned
	progress
}

func (p *pass) run(ctx context.Context) {
	p.progress = progressIn(p.partition.Note())
	// Not at once, since a new installation is still being filled. The interval may also have been shortened.
	if latest := p.Started.Add(p.Interval); p.Next.IsZero() || p.Next.After(latest) && !p.Started.IsZero() {
		p.Next = time.Now().Add(min(p.Interval/60, time.Minute))
	}
	for rest := min(p.Interval/10, time.Second); p.giveWay(ctx) == nil && pause.For(ctx, rest) == nil; {
		if urgent, partitions := p.isUrgent(); urgent || !p.Running && time.Now().After(p.Next) {
			p.Started, p.Partitions, p.Running, p.Hurry, p.After, p.Done, p.Total = time.Now(), partitions, true, urgent, uuid.Nil(), 0, 0
		} else if p.Partitions == 0 {
			p.Partitions = partitions
		}
		if p.save(); !p.Running {
			continue
		}
		walk := p.walkSource
		if p.Source == nil {
			walk = p.walkRows
		}
		switch problem, err := walk(ctx); {
		case errors.Is(err, errRestart) || ctx.Err() != nil:
		case err != nil:
			p.warn(ctx, "the background pass is held up", err)
			p.Problem = "the background pass is held up: " + err.Error()
			p.save()
			_ = pause.For(ctx, min(p.Interval/2, 10*time.Second)) // the loop sees an end
		default:
			p.finish(problem)
		}
	}
}

// isUrgent reports that records have been lost, or users have moved between partitions, since the last pass began.
func (p *pass) isUrgent() (urgent bool, partitions int) {
	group := p.Runner.Status().Group
	if group == nil {
		return false, p.Partitions
	}
	return p.Partitions != 0 && p.Partitions != len(group.Partitions) || slices.ContainsFunc(group.Partitions, func(state topology.PartitionState) bool {
		return state.Gap != nil && state.Committed == state.Position() && state.Gap.Found.After(p.Started)
	}), len(group.Partitions)
}

func (p *pass) finish(problem string) {
	p.Running, p.Problem, p.Next = false, problem, p.Started.Add(p.Interval*9/10)
	if problem == "" {
		p.Proved = p.Started
		p.Log.Info("background pass done", "users", p.Done, "took", time.Since(p.Started).Round(time.Millisecond).String())
	} else {
		p.Next = time.Now().Add(p.Interval / 12) // so that the alarm ends soon after its cause
		p.Log.Error("the projection is not right", "error", problem)
	}
	p.save()
}

func (p *pass) save() {
	p.Problem = fmt.Sprintf("%.600s", p.Problem) // a commit's metadata has 4 KB
	note, err := json.Marshal(p.progress, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		p.Log.Error("the pass's progress could not be kept", "error", err)
		return
	}
	p.partition.SetNote(note)
}

var errRestart = errors.New("a new pass is due")

// keepPace spreads a pass over half of the interval, and gives way to live events.
func (p *pass) keepPace(ctx context.Context, done int64) error {
	for {
		if urgent, _ := p.isUrgent(); urgent {
			return errRestart
		}
		due := p.Started.Add(time.Duration(float64(p.Interval/2) * min(1, float64(done)/float64(max(1, p.Total)))))
		if p.Hurry || time.Now().After(due) {
			return p.giveWay(ctx)
		}
		if err := pause.For(ctx, min(time.Until(due), time.Second)); err != nil {
			return err
		}
	}
}

// walkSource returns what it has had to leave wrong, or "".
func (p *pass) walkSource(ctx context.Context) (problem string, err error) {
	if p.Total, err = p.Source.Count(ctx); err != nil {
		return "", err
	}
	examinations, err := begin(ctx, p.Source, []Check{{
		Projection: p.Projection, Group: p.Replicas, Cause: Pass, Repair: true, Patience: retryLife,
		mended: func(users int) { p.count(Pass, users) },
	}})
	if err != nil {
		return "", err
	}
	// A pass with time to spare takes one short page at a time, so that live events never meet much of it.
	stretch, e := identity.Stretch{After: p.After, Size: quietPageSize, Pages: 1}, examinations[0]
	if p.Hurry || p.Interval/2 < time.Duration(p.Total/pageSize)*time.Second {
		stretch.Size, stretch.Pages = pageSize, maxSuspects/pageSize
	}
	var done atomic.Int64
	for done.Store(p.Done); ; {
		if stretch.After, err = walk(ctx, p.Source, stretch, examinations, func(rows int) { done.Add(int64(rows)) }); err != nil {
			return "", err
		}
		if stretch.After == uuid.Nil() {
			break
		}
		if err := e.examine(ctx); err != nil {
			return "", err
		}
		// What is unsettled is in memory alone, so the next owner must meet it again.
		if e.disputes.count+e.report.Standing() == 0 {
			p.After, p.Done = stretch.After, done.Load()
			p.save()
		}
		if err := p.keepPace(ctx, done.Load()); err != nil {
			return "", err
		}
	}
	if _, err := end(ctx, examinations, done.Load()); err != nil {
		return "", err
	}
	p.Done = done.Load()
	switch r := e.report; {
	case r.Refused != "":
		return refusalText(r.Refused), nil
	case r.Blind():
		return "no linked card's user is in the source; check USERSYNC_IDENTITY_DSN and USERSYNC_IDENTITY_USERS_TABLE", nil
	case r.Standing() > 0:
		return "the background pass could not mend " + r.Summary() + "; `usersync verify` gives examples", nil
	}
	return "", nil
}

func (p *pass) walkRows(ctx context.Context) (problem string, err error) {
	if p.Total == 0 {
		p.Total = p.partition.Table.Offset() + 1 // no fewer than its users
	}
	var wrong int
	for after := p.After; ; {
		users, err := p.partition.Table.Users(after, chunkSize)
		if err != nil {
			return "", err
		}
		if len(users) == 0 {
			break
		}
		if err := p.partition.AwaitCaughtUp(ctx); err != nil {
			return "", err
		}
		o, err := mender{projection: p.Projection, owner: p.partition.Pipeline}.mend(ctx, Request{Cause: Pass, Users: users})
		if p.count(Pass, len(o.mended)); err != nil {
			return "", err
		}
		if after, wrong = users[len(users)-1], wrong+len(o.disputed)+o.failed; wrong == 0 {
			p.After = after
		}
		p.Done += int64(len(users))
		if p.save(); len(users) < chunkSize {
			break
		}
		if err := p.keepPace(ctx, p.Done); err != nil {
			return "", err
		}
	}
	if wrong > 0 {
		return fmt.Sprintf("the cards of %d users differ from the stream, which cannot mend them; set USERSYNC_IDENTITY_DSN, or run `usersync verify --repair` where it is set", wrong), nil
	}
	return "", nil
}
