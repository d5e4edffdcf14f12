package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// kind is a kind of fault.
type kind string

const (
	kill            kind = "kill -9"
	terminate       kind = "SIGTERM"
	freeze          kind = "freeze"
	scaleUp         kind = "scale up"
	scaleDown       kind = "scale down"
	wipeState       kind = "wiped state"
	staleState      kind = "stale state"
	cut             kind = "connections cut"
	swallow         kind = "connections swallowed"
	restartDatabase kind = "PostgreSQL restart"
	restartBroker   kind = "broker restart"
	restartEngine   kind = "engine restart"
)

var (
	quickKinds = []kind{kill, terminate, freeze, scaleUp, scaleDown, wipeState, staleState, cut, swallow, restartDatabase}
	allKinds   = slices.Concat(quickKinds, []kind{restartBroker, restartEngine}, driftKinds, hostKinds)
)

const (
	// stormSession is the session timeout while faults overlap. With the default,
	// the groups would spend most of that time waiting for dead members, and most
	// faults would hit replicas that have nothing in hand.
	stormSession = 4 * time.Second
	faultGap     = 2500 * time.Millisecond
	// takeoverTime is about how long measuring both takeovers takes.
	takeoverTime = 16 * time.Second
)

// fault is one step of a schedule.
type fault struct {
	kind kind
	// at counts from the start of the storm, and hold is how long the fault lasts.
	at, hold time.Duration
	seat     int
	// link is the service whose connections are cut or swallowed.
	link service
	// crash makes a restart begin with a kill instead of a clean stop.
	crash bool
}

func (f fault) String() string {
	detail := fmt.Sprintf("replica %d", f.seat)
	if f.kind.isDrift() || f.kind.strainsDatabase() {
		return string(f.kind)
	}
	switch f.kind {
	case cut, swallow:
		detail += " to " + string(f.link)
	case wipeState, staleState:
		detail += fmt.Sprintf(", crash %t", f.crash)
	case restartDatabase, restartBroker, restartEngine:
		detail = fmt.Sprintf("crash %t", f.crash)
	}
	return fmt.Sprintf("%s (%s, %v)", f.kind, detail, f.hold.Round(100*time.Millisecond))
}

// plan is all that a seed decides about a trial, apart from the load's content.
type plan struct {
	// explained is how many users `usersync explain` is asked about at the end.
	explained int
	seed      uint64
	events    int
	// takeover asks for two undisturbed, timed faults before the storm.
	takeover bool
	storm    []fault
	// drift is set if the storm has faults that only healing ends. Otherwise the stream must be right alone, and passEvery is 0.
	drift     bool
	passEvery time.Duration
	// host is set if it has faults that hold up some users.
	host bool
	// length is the time over which the events are spread.
	length time.Duration
}

// newPlan gives each seed one slow part: odd seeds time the takeovers, and
// even ones restart the engine and the broker in turn. The other faults are
// dealt from a shuffled deck, so no kind comes twice before all have come.
func newPlan(seed uint64, events, faults int) plan {
	random := rand.New(rand.NewPCG(seed, 2))
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	p := plan{seed: seed, events: events, takeover: seed%2 == 1}
	var kinds []kind
	if p.takeover {
		faults -= len(takeoverTargets)
		p.length = takeoverTime
	} else {
		kinds = append(kinds, [...]kind{restartBroker, restartEngine}[seed/2%2])
	}
	for len(kinds) < faults {
		for _, i := range random.Perm(len(quickKinds)) {
			kinds = append(kinds, quickKinds[i])
		}
	}
	kinds = kinds[:faults]
	if !p.takeover {
		// The slow restart comes in the first half, with time left to recover under load.
		i := random.IntN(faults/2 + 1)
		kinds[0], kinds[i] = kinds[i], kinds[0]
	}

	at := time.Second
	for _, k := range kinds {
		f := fault{
			kind: k, at: at, hold: between(0, time.Second), seat: random.IntN(replicas),
			link: [...]service{broker, database, engine}[random.IntN(3)], crash: random.IntN(2) == 0,
		}
		switch k {
		case freeze:
			f.hold = between(stormSession+2*time.Second, 2*stormSession)
		case scaleUp:
			f.seat = spareSeat
			fallthrough
		case scaleDown, staleState, swallow:
			f.hold = between(3*time.Second, stormSession+2*time.Second)
		case kill, cut:
			f.hold = between(0, stormSession+time.Second)
		}
		p.storm = append(p.storm, f)
		at += between(faultGap/5, 2*faultGap-faultGap/5)
		if k == restartBroker || k == restartEngine {
			at += 3 * faultGap
		}
	}
	p.length += at + time.Second
	return p
}
