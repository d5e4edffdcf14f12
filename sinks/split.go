package sinks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/usersync/usersync/events"
)

const (
	// fewRefusals are how many users a sink may reject in a row, with nobody going through, before that looks like an outage.
	fewRefusals = 5
	// With nobody going through, a Splitter gives up on a batch after mostDoubts lone refusals, or one and longestDoubt.
	mostDoubts   = 16
	longestDoubt = 5 * time.Second
)

// Hold is what is known of why a user waits.
type Hold struct {
	// Own says that there is evidence that the cause is this user's, and not the service's.
	Own bool
	// Alone says that the user has failed a write with nobody else in it, and so gets one of their own.
	Alone bool

	cause events.Cause
	// failed is when, by the Splitter's clock, a write with this user first failed.
	failed int64
}

// Splitter is a Sink that sends a batch in parts which fit the sink behind it. It halves a part with an *events.Fault until
// the user at fault is alone, and returns Waiting for that one. The evidence that the cause is the user's own is that
// someone else went through between two of their failures. So all the partitions of a replica share a Splitter.
type Splitter struct {
	sink Sink
	fit  fit

	mu sync.Mutex
	// clock ticks at the start and the end of each write. passed is the start of the latest write that updated someone.
	clock, passed int64
	// refusals counts the users who have been refused for the first time since then.
	refusals int
}

// Split returns a Splitter that starts with whole batches.
func Split(sink Sink, batching Batching) *Splitter {
	return &Splitter{sink: sink, fit: fit{Batching: batching, size: float64(batching.Size)}}
}

// splitting is one call of Write.
type splitting struct {
	*Splitter
	batch   []*Change
	results []Result
	// failed has the time of each change's first failure in this call, or 0.
	failed []int64
	// witness is the Splitter's passed as the latest write began.
	witness int64
	// fault is the latest one. doubts count the lone refusals without evidence since doubted.
	fault   *events.Fault
	doubts  int
	doubted time.Time
	// singled are the holds of those who have been singled out of a failed part since anyone went through.
	singled []*Hold
}

// Write implements Sink. It returns no *events.Fault.
func (s *Splitter) Write(ctx context.Context, batch []*Change) ([]Result, error) {
	w := splitting{Splitter: s, batch: batch, results: make([]Result, len(batch)), failed: make([]int64, len(batch)), doubted: time.Now()}
	var together, alone []int
	for i, c := range batch {
		if c.Held != nil && c.Held.Alone {
			alone = append(alone, i)
		} else {
			together = append(together, i)
		}
	}
	var took time.Duration
	ctx = context.WithValue(ctx, timerKey{}, func(told time.Duration) { took = told })
	try := func(part []int) error { return w.try(ctx, part) }
	for len(together) > 0 {
		part, first, found, passed := together[:s.fit.next(len(together))], true, false, false
		together = together[len(part):]
		err := Bisect(part, func(part []int) error {
			if found && passed { // the rest are probably good, and need no small writes of their own
				for _, i := range part {
					w.failed[i] = 0 // it was the other's
				}
				together = append(slices.Clip(together), part...)
				return nil
			}
			started, gaveUp := time.Now(), w.givesUp(part)
			took = 0
			err := try(part)
			if first && !gaveUp {
				s.fit.observe(len(part), cmp.Or(took, time.Since(started)), err)
			}
			first, passed = false, passed || err == nil
			return err
		}, func(i int, fault *events.Fault) {
			found = true
			w.refuseOneOfMany(i, fault)
		})
		if err != nil {
			return w.results, err
		}
	}
	for i := range alone {
		if err := Bisect(alone[i:i+1], try, w.refuse); err != nil {
			return w.results, err
		}
	}
	return w.results, nil
}

// givesUp reports that everyone seems to fail. Finding each one out would only load the sink.
func (w *splitting) givesUp(part []int) bool {
	if held := w.batch[part[0]].Held; held != nil && held.Alone && held.Own {
		return false
	}
	return w.doubts >= mostDoubts || w.doubts > 0 && time.Since(w.doubted) > longestDoubt
}

func (w *splitting) try(ctx context.Context, part []int) error {
	var started int64
	started, w.witness = w.tick()
	if w.givesUp(part) {
		for _, i := range part {
			w.failed[i] = started // an earlier failure may have been someone else's, from before the outage
			w.results[i] = Result{Outcome: Waiting, Fault: w.fault, Hold: &Hold{cause: w.fault.Cause, failed: w.firstFailure(i, w.fault)}}
		}
		return nil
	}
	err := deliver(ctx, w.sink, w.batch, w.results, part)
	ended, _ := w.tick()
	if _, atFault := errors.AsType[*events.Fault](err); atFault {
		for _, i := range part {
			w.results[i], w.failed[i] = Result{}, cmp.Or(w.failed[i], ended)
		}
		return err
	}
	updated := slices.ContainsFunc(part, func(i int) bool { return w.results[i].Outcome == Updated })
	if updated {
		w.pass(started)
	}
	for _, i := range part {
		switch r := &w.results[i]; {
		case r.Outcome == Waiting:
			r.Hold = &Hold{Own: true, cause: r.Fault.Cause, failed: ended} // the sink has named the user
		case r.Outcome == Failed && r.Fault.Cause == events.CauseRejected:
			if w.failed[i] = ended; updated {
				w.failed[i], w.witness = started-1, started // in this very write
			}
			w.refuse(i, r.Fault)
		}
	}
	return err
}

func (s *Splitter) tick() (now, passed int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock++
	return s.clock, s.passed
}

func (w *splitting) pass(started int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.passed, w.refusals, w.doubts, w.doubted, w.singled = max(w.passed, started), 0, 0, time.Now(), nil
}

// firstFailure returns when the change first failed for the fault's cause.
func (w *splitting) firstFailure(i int, fault *events.Fault) int64 {
	if held := w.batch[i].Held; held != nil && held.cause == fault.Cause {
		return held.failed
	}
	return w.failed[i]
}

// refuseOneOfMany is refuse for a user whose first failure was a whole part's. That counts as theirs only while
// they are the one who explains it: with several in a row, an outage may have begun since.
func (w *splitting) refuseOneOfMany(i int, fault *events.Fault) {
	w.refuse(i, fault)
	if c := w.batch[i]; c.Held != nil && c.Held.cause == fault.Cause || c.Intent.Has(Redriven) || fault.Cause == events.CauseCardRace {
		return // there is other evidence
	}
	if w.singled = append(w.singled, w.results[i].Hold); len(w.singled) == 1 {
		return
	}
	now, _ := w.tick()
	for _, hold := range w.singled {
		if hold.failed = now; hold.Own {
			hold.Own, w.doubts = false, w.doubts+1
		}
	}
}

// refuse weighs the evidence about a user who has failed alone.
func (w *splitting) refuse(i int, fault *events.Fault) {
	c, hold := w.batch[i], &Hold{Alone: true, cause: fault.Cause, failed: w.firstFailure(i, fault)}
	again := c.Held != nil && c.Held.Alone && c.Held.cause == fault.Cause
	w.mu.Lock()
	defer w.mu.Unlock()
	if !again && !c.Intent.Has(Redriven) {
		w.refusals++
	}
	// Where the sink blames the user's own values, a few need no witness. Their second attempt leaves the time for more to show.
	blamed := fault.Cause == events.CauseCardRace || again && fault.Cause != events.CauseRefused && fault.Cause != events.CauseLocked
	hold.Own = w.witness > hold.failed || again && c.Held.Own || c.Intent.Has(Redriven) || blamed && w.refusals <= fewRefusals
	if w.results[i], w.fault = (Result{Outcome: Waiting, Fault: fault, Hold: hold}), fault; !hold.Own {
		w.doubts++
	}
}
