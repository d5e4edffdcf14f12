package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/usersync/usersync/events"
)

const (
	baseUsers = 100_000
	million   = 1_000_000
)

// step is one timed stretch of a contender at a site.
type step func(context.Context, *site) (sample, error)

type contender struct {
	name string
	run  step
	// ownMapping is set for one that writes usersync's mapping, not the plain one.
	ownMapping bool
	// unordered is set for one that may leave a document at an older version.
	unordered bool
	// limit, where set, gives how many of a topic's first events it reads.
	limit func(events int) int
}

var (
	usersync   = contender{name: "usersync", run: runUsersync, ownMapping: true}
	baseline   = contender{name: "baseline", run: runUsersync, ownMapping: true}
	bento      = contender{name: "bento", run: runPeer(bentoCommand), unordered: true}
	streams    = contender{name: "streams", run: runPeer(streamsCommand)}
	plain      = contender{name: "plain", run: runPlain, limit: func(events int) int { return events / 10 }}
	ceiling    = contender{name: "ceiling", run: runCeiling}
	ownCeiling = contender{name: "ceiling-own", run: runOwnCeiling, ownMapping: true}

	everyone = []contender{usersync, baseline, bento, streams, plain, ceiling, ownCeiling}
	rivals   = []contender{usersync, baseline, bento, streams}
)

// scaleCeiling is the ceiling whose fall usersync's is held against: for the index, the one with the same mapping.
var scaleCeiling = map[sink]contender{crmSink: ceiling, searchSink: ownCeiling}

type workload struct {
	kind       string
	sink       sink
	traffic    traffic
	spread     spread
	replicas   int
	contenders []contender
	rounds     int
	// base is set where the rate is compared with that of the distinct workload.
	base, untuned bool
	// family is one more name by which to choose it.
	family string

	// sequel is a second workload on the sinks that this one leaves, with a step for each contender.
	sequel      string
	sequelSteps map[string]step
}

func nameOf(kind string, of sink) string { return strings.TrimSuffix(kind+"-"+string(of), "-") }

func (w workload) name() string { return nameOf(w.kind, w.sink) }

// catalogue returns every workload in the order of a run, the largest data last.
func catalogue(o options) (all []workload) {
	sized := func(users, events int, t twist) traffic {
		const fewest = 100
		return traffic{users: max(fewest, int(float64(users)*o.Scale)), events: max(fewest, int(float64(events)*o.Scale)), twist: t}
	}
	add := func(to sink, w workload) {
		for _, w.sink = range to.each() {
			all = append(all, w)
		}
	}
	alone, distinct, large := []contender{usersync, baseline}, sized(baseUsers, baseUsers, even), sized(million, million, even)

	add(bothSinks, workload{kind: "distinct", traffic: distinct, contenders: everyone, rounds: o.Rounds})
	all = append(all, workload{kind: "freshness", traffic: sized(baseUsers, 30_000, live), contenders: alone, rounds: o.LongRounds})
	for _, w := range []workload{
		{kind: "hot-user", traffic: sized(baseUsers, baseUsers, hotUser)},
		{kind: "wide-users", sink: crmSink, traffic: distinct, spread: wideUsers},
		{kind: "no-card", sink: crmSink, traffic: distinct, spread: fewCards},
		{kind: "bad-records", traffic: sized(baseUsers, baseUsers, spoiled)},
		{kind: "conflicts", sink: crmSink, traffic: distinct, spread: contested},
		{kind: "moves", sink: searchSink, traffic: sized(baseUsers, baseUsers, moves)},
		{kind: "many-partitions", traffic: sized(baseUsers, baseUsers, scattered)},
		{kind: "two-replicas", traffic: distinct, replicas: 2},
		{kind: "three-replicas", traffic: distinct, replicas: 3},
	} {
		w.contenders, w.rounds, w.base, w.untuned = alone, o.UntunedRounds, true, true
		add(w.sink, w)
	}
	running := func(do step) []contender { return []contender{{name: usersync.name, run: do, ownMapping: true}} }
	add(crmSink, workload{kind: "recorded", family: "host", traffic: distinct, spread: recorded, contenders: rivals, rounds: o.Rounds})
	add(crmSink, workload{kind: "unchanged", traffic: sized(baseUsers, baseUsers, quiet), spread: current, contenders: rivals, rounds: o.Rounds})
	obstacles := map[string]obstacle{"refused": refusing("before"), "refused-late": refusing("after"), "locked": locking}
	for _, kind := range slices.Sorted(maps.Keys(obstacles)) {
		add(crmSink, workload{kind: kind, family: "host", traffic: distinct, spread: recorded, contenders: running(past(obstacles[kind])), rounds: o.Rounds})
	}
	add(crmSink, workload{kind: "agents", family: "host", traffic: sized(3*baseUsers, 3*baseUsers, even), spread: recorded, contenders: running(besideAgents), rounds: o.Rounds})
	for _, codec := range slices.Sorted(maps.Keys(codecs)) {
		for _, t := range []traffic{sized(30_000, 30_000, even), sized(2000, 2000, even), sized(2000, 2000, scattered)} {
			if t.codec, t.size = codec, events.MaxValueBytes; t.users > sized(2000, 0, even).users {
				t.size = 20 << 10
			}
			kind := fmt.Sprintf("%s-%dk-%dp", codec, t.size>>10, t.partitions())
			all = append(all, workload{kind: kind, family: "large-records", traffic: t, contenders: alone[:1], rounds: o.LongRounds})
		}
	}
	add(bothSinks, workload{
		kind: "catchup", traffic: sized(baseUsers, million, even), contenders: rivals, rounds: o.LongRounds,
		sequel: "replay", sequelSteps: map[string]step{usersync.name: replayUsersync, baseline.name: replayUsersync, bento.name: bento.run, streams.name: streams.run},
	})
	all = append(all,
		workload{kind: "deployed", traffic: sized(2*baseUsers, 2*baseUsers, even), spread: recorded, contenders: rivals, rounds: o.LongRounds},
		workload{kind: "deployed-catchup", traffic: sized(2*baseUsers, million, even), spread: recorded, contenders: rivals, rounds: o.LongRounds})
	for _, of := range bothSinks.each() {
		add(of, workload{kind: "scale", traffic: large, contenders: []contender{usersync, baseline, scaleCeiling[of]}, rounds: o.LongRounds, base: true})
	}
	all = append(all, workload{kind: "many-partitions-memory", traffic: sized(million, million, scattered), contenders: alone, rounds: o.LongRounds})
	all = append(all,
		workload{kind: "long-backlog", traffic: sized(million, 10*million, even), contenders: alone[:1], rounds: o.LongRounds},
		workload{kind: "healing", traffic: sized(million, million, healed), contenders: running(measureHealing), rounds: 1})
	return append(all, workload{
		kind: "memory", traffic: large, contenders: alone, rounds: o.LongRounds,
		sequel: "recovery", sequelSteps: map[string]step{usersync.name: recoverTables, baseline.name: recoverTables},
	})
}

func workloadNames() (names []string) {
	for _, w := range catalogue(options{}) {
		if names = append(names, w.name()); w.sequel != "" {
			names = append(names, nameOf(w.sequel, w.sink))
		}
	}
	return names
}

func contenderNames() (names []string) {
	for _, c := range everyone {
		names = append(names, c.name)
	}
	return names
}

// plan returns the chosen workloads, and of the others what those are compared with or follow.
func plan(o options) (planned []workload, err error) {
	unknown := slices.Clone(o.Only)
	chosen := func(names ...string) bool {
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return slices.Contains(names, name) })
		return len(o.Only) == 0 || slices.ContainsFunc(o.Only, func(name string) bool { return slices.Contains(names, name) })
	}
	// Backwards, so that by the time of a distinct workload it is known who needs a base rate.
	needsBase := map[sink][]string{}
	for _, w := range slices.Backward(catalogue(o)) {
		if w.sequel != "" && !chosen(w.sequel, nameOf(w.sequel, w.sink)) {
			w.sequel = ""
		}
		wanted := chosen(w.kind, w.name(), w.family) || w.sequel != ""
		wanted = w.untuned && chosen("untuned") || wanted
		w.contenders = slices.DeleteFunc(slices.Clone(w.contenders), func(c contender) bool {
			needed := wanted || w.kind == "distinct" && slices.Contains(needsBase[w.sink], c.name)
			return !needed || c.name == bento.name && o.Bento == "" || c.name == streams.name && o.Streams == "" || c.name == baseline.name && o.Baseline == "" ||
				len(o.Contenders) > 0 && !slices.Contains(o.Contenders, c.name)
		})
		for _, c := range w.contenders {
			if w.base {
				needsBase[w.sink] = append(needsBase[w.sink], c.name)
			}
		}
		if len(w.contenders) > 0 {
			planned = slices.Insert(planned, 0, w)
		}
	}
	for _, name := range o.Contenders {
		if !slices.Contains(contenderNames(), name) {
			unknown = append(unknown, name)
		}
	}
	switch {
	case len(unknown) > 0:
		return nil, fmt.Errorf("no workload or contender is called %q: see -help", unknown[0])
	case len(planned) == 0:
		return nil, errors.New("none of those contenders runs those workloads; the peers also need -bento and -streams")
	}
	return planned, nil
}
