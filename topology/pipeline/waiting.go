package pipeline

// This file is the users whom the sink cannot take now, while it takes others. Each is tried again until it does.
// One holds the commit back until it is written, or has a dead letter. The letter is closed once it is written.

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// ClosedCode marks a record of the redrive topic that takes a dead letter off the list. It has the form of one.
const ClosedCode = "CLOSED"

const (
	// waitingBatches is how many batches of users may wait without a letter, and how many more with one.
	waitingBatches = 5
	// secondLook is the longest pause before the attempt that tells a refused user from an outage.
	secondLook = time.Second
	// A locked user is tried after a tenth of their wait so far, within these bounds, and gets a letter after longestLock.
	shortestLockPause, longestLockPause = 100 * time.Millisecond, time.Second
	longestLock                         = 2 * time.Minute
)

type waiter struct {
	change *sinks.Change
	place  place
	fault  *events.Fault
	// from is the offset from which the user's records may have been dropped unwritten.
	from       int64
	since, due time.Time
	tries      int
	// letter is the user's open one, if any, and lettered says that it is this change's.
	letter   *sinks.Origin
	lettered bool
}

// waiting changes only on Run's goroutine, under the pipeline's lock, apart from droppable.
type waiting struct {
	users map[uuid.UUID]*waiter
	// droppable is the offset from which the queued users' records may have been dropped unwritten.
	droppable int64
	// closing are the letters that are out of date.
	closing []sinks.Origin
	// rested is when the topic may next be searched for older snapshots.
	rested time.Time

	// tally derives these from users: the offsets that hold the commits back, how many hold them,
	// when the next is due, and the outage, if some have failed twice with nobody going through.
	first      [inputs]int64
	unlettered int
	next       time.Time
	outage     *Pause
}

func (w *waiting) tally() {
	w.first, w.unlettered, w.next, w.outage = [...]int64{math.MaxInt64, math.MaxInt64}, 0, time.Time{}, nil
	for _, user := range w.users {
		if w.next.IsZero() || user.due.Before(w.next) {
			w.next = user.due
		}
		if user.lettered {
			continue
		}
		w.first[user.place.input], w.unlettered = min(w.first[user.place.input], user.place.offset), w.unlettered+1
		if !user.change.Held.Own && user.tries > 1 && (w.outage == nil || user.since.Before(w.outage.Since)) {
			w.outage = &Pause{Cause: user.fault.Reason, Since: user.since, RetryAt: user.due}
		}
	}
}

// those returns the waiters that pass a test, the longest due first.
func (w *waiting) those(test func(*waiter) bool) (found []*waiter) {
	for _, user := range w.users {
		if test(user) {
			found = append(found, user)
		}
	}
	slices.SortFunc(found, func(a, b *waiter) int { return cmp.Or(a.due.Compare(b.due), a.place.user.Compare(b.place.user)) })
	return found
}

// due returns up to a batch of them, of which a tenth may each need a write of their own.
func (w *waiting) due(now time.Time, batch int) []*waiter {
	if w.next.IsZero() || now.Before(w.next) {
		return nil
	}
	alone := 0
	due := slices.DeleteFunc(w.those(func(user *waiter) bool { return !now.Before(user.due) }), func(user *waiter) bool {
		if user.change.Held.Alone {
			alone++
		}
		return user.change.Held.Alone && alone > batch/10+1
	})
	return due[:min(len(due), batch)]
}

// refused returns up to a batch of those who are due a dead letter.
func (w *waiting) refused(now time.Time, batch int) []*waiter {
	if w.unlettered == 0 {
		return nil
	}
	refused := w.those(func(user *waiter) bool {
		if user.fault.Cause == events.CauseLocked {
			return !user.lettered && user.change.Held.Own && now.Sub(user.since) > longestLock
		}
		return !user.lettered && user.change.Held.Own && (!user.mayHideOlder() || !now.Before(w.rested))
	})
	return refused[:min(len(refused), batch)]
}

func (w *waiting) isLetter(c *sinks.Change) bool {
	user := w.users[c.User.ID]
	return user != nil && user.lettered && user.change == c
}

// end forgets a user who has been written, or whose change is out of date.
func (w *waiting) end(user uuid.UUID) {
	if waited := w.users[user]; waited != nil && waited.letter != nil {
		w.closing = append(w.closing, *waited.letter)
	}
	delete(w.users, user)
}

// noteDroppable takes a change that is about to be queued.
func (p *Pipeline) noteDroppable(offset int64, intent sinks.Intent) {
	switch {
	case intent.Has(sinks.Reread):
		p.waiting.droppable = 0 // by an earlier owner
	case p.queued() == 0:
		p.waiting.droppable = offset
	}
}

// sortOut starts or prolongs the wait of the batch's users who are left Waiting, and ends the others'.
func (p *Pipeline) sortOut(b *batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for i, c := range b.changes {
		result, w := &b.results[i], p.waiting.users[c.User.ID]
		if result.Outcome != sinks.Waiting {
			p.waiting.end(c.User.ID)
			continue
		}
		if w == nil {
			w = &waiter{since: now, from: b.from}
			p.waiting.users[c.User.ID] = w
		}
		if w.change != c {
			if w.from = min(w.from, b.from); w.lettered {
				w.from, w.lettered = b.from, false
			}
		}
		p.Recorder.Waits(c, result, w.change != c)
		w.change, w.place, w.fault, w.tries, c.Held = c, b.places[i], result.Fault, w.tries+1, result.Hold
		pause := p.Backoff.Pause(w.tries)
		if c.Held.Own && w.fault.Cause == events.CauseLocked {
			pause = min(max(now.Sub(w.since)/10, shortestLockPause), longestLockPause)
		} else if !c.Held.Own && w.tries == 1 {
			pause = min(pause, secondLook)
		}
		w.due = now.Add(pause)
	}
	b.sorted = true
	p.retally()
}

func (p *Pipeline) retally() {
	before := p.waiting.outage
	p.waiting.tally()
	if outage := p.waiting.outage; outage != nil && (before == nil || before.RetryAt != outage.RetryAt) {
		p.Recorder.Paused(p.Partition, outage, time.Until(outage.RetryAt))
	}
}

// noteLettered lets the commit pass these. Past the bound they are forgotten, and left to a redrive or to healing.
func (p *Pipeline) noteLettered(refused []*waiter) {
	if len(refused) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	lettered := len(p.waiting.users) - p.waiting.unlettered
	for _, w := range refused {
		c, origin := w.change, p.originOf(w.change)
		p.Recorder.Finished(c, &sinks.Result{Outcome: sinks.Failed, Fault: w.fault}, time.Now())
		if w.letter != nil && *w.letter != origin {
			p.waiting.closing = append(p.waiting.closing, *w.letter)
		}
		w.letter, w.lettered, c.Intent, c.Span = &origin, true, c.Intent|sinks.Redriven, nil
		if lettered++; lettered > waitingBatches*p.Limits.Batch {
			delete(p.waiting.users, c.User.ID)
		}
	}
	p.retally()
}

// closeLetters holds up nothing: a letter that stays open is closed by a later flush, or by the next owner.
func (p *Pipeline) closeLetters(ctx context.Context) {
	if len(p.waiting.closing) == 0 {
		return
	}
	if err := p.Log.CloseLetters(ctx, p.waiting.closing); err != nil {
		p.Recorder.Log.Warn("dead letters that are out of date stay listed", "partition", p.Partition, "error", err)
		if len(p.waiting.closing) < waitingBatches*p.Limits.Batch {
			return
		}
	}
	p.waiting.closing = nil
}

// Resume takes up a letter that an earlier owner left open, between two flushes. See Adopt.
func (p *Pipeline) Resume(ctx context.Context, letter sinks.Letter) error {
	return p.between(ctx, func() error { return p.Adopt(letter) })
}

// Adopt has the letter's user wait again if the record is still their newest, and closes the letter if it is not.
// It is for a caller who has the pipeline to itself, between two calls of Flush that succeed.
func (p *Pipeline) Adopt(letter sinks.Letter) error {
	cause, retried := p.Rules.SinkCause(letter.Code)
	d := new(decoded)
	if p.decode(Record{Record: letter.Encode(), Input: Redrive}, d); !retried || letter.Cut || d.screened.Outcome != sinks.Pending {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	user := d.event.User.ID
	row, err := p.Table.Get(user)
	if err != nil {
		return err
	}
	before, w := row, p.waiting.users[user]
	switch decision := p.Rules.Decide(&d.event, Place{Offset: letter.Origin.Offset, Redriven: true}, &row); {
	case decision.Skipped != sinks.Pending:
		p.waiting.closing, p.pace.unflushed = append(p.waiting.closing, letter.Origin), true
	case w != nil && w.letter == nil:
		w.letter = &letter.Origin
	case w == nil && row.Version == before.Version && len(p.waiting.users) < waitingBatches*p.Limits.Batch:
		c := d.detach()
		c.Intent, c.Held, c.Span = c.Intent|decision.Intent, &sinks.Hold{Own: true, Alone: true}, nil
		p.waiting.users[user] = &waiter{
			change: c, place: place{Source, key{user, letter.Origin.Offset}}, fault: &events.Fault{Cause: cause, Reason: letter.Message},
			since: time.Now(), due: time.Now(), letter: &letter.Origin, lettered: true,
		}
		p.waiting.next = time.Now()
		return p.locate(c)
	}
	return nil
}

// Waiter is a user whom the sink cannot take now.
type Waiter struct {
	User    uuid.UUID `json:"userId"`
	Version int64     `json:"version"`
	Code    string    `json:"code"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
}

// Waiters returns those who have waited longest, up to limit, and how many have waited for at least that long.
func (p *Pipeline) Waiters(atLeast time.Duration, limit int) (longest []Waiter, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []*waiter
	for _, w := range p.waiting.users {
		if w.lettered || time.Since(w.since) >= atLeast {
			all = append(all, w)
		}
	}
	slices.SortFunc(all, func(a, b *waiter) int { return cmp.Or(a.since.Compare(b.since), a.place.user.Compare(b.place.user)) })
	for _, w := range all[:min(len(all), limit)] {
		longest = append(longest, Waiter{w.place.user, w.change.User.Version, p.Rules.Code(w.fault.Cause), w.fault.Reason, w.since})
	}
	return longest, len(all)
}
