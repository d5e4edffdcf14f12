package main

import (
	"fmt"
	"math"

	"github.com/usersync/usersync/sinks/elastic/document"
)

// comparison is a ratio or a figure, beside its target where it has one.
type comparison struct {
	Workload string  `json:"workload"`
	What     string  `json:"what"`
	Value    float64 `json:"value"`
	Target   string  `json:"target,omitempty"`
	// Verdict is "met", "missed", or empty without a target.
	Verdict string `json:"verdict,omitempty"`
}

// target is a relation to a bound. The zero value is no target.
type target struct {
	relation string
	bound    float64
}

func (t target) isMetBy(value float64) bool {
	return map[string]bool{">=": value >= t.bound, ">": value > t.bound, "<=": value <= t.bound}[t.relation]
}

// median returns NaN for what was not measured, and so does any ratio of it.
func (r *report) median(workload string, c contender, f figure) float64 {
	if found := r.find(workload, c.name); found != nil {
		if value, measured := found.Median[f]; measured {
			return value
		}
	}
	return math.NaN()
}

func (r *report) compare(workload, what string, value float64, t target) {
	if math.IsNaN(value) || math.IsNaN(t.bound) {
		return
	}
	c := comparison{Workload: workload, What: what, Value: value}
	if t.relation != "" {
		c.Target, c.Verdict = fmt.Sprintf("%s %.4g", t.relation, t.bound), "missed"
		if t.isMetBy(value) {
			c.Verdict = "met"
		}
	}
	r.Comparisons = append(r.Comparisons, c)
}

// conclude holds the medians against the targets.
func (r *report) conclude() {
	against := func(workload string, peer contender, t target) {
		r.compare(workload, "usersync / "+peer.name, r.median(workload, usersync, steadyRate)/r.median(workload, peer, steadyRate), t)
	}
	for _, peer := range []contender{bento, streams} {
		twice, index, cards := target{">=", 2}, target{">=", 2}, target{">=", 2}
		if r.Options.Profile == document.Full {
			index = target{">", 1}
		}
		if peer.name == bento.name {
			cards.bound = 1.5
		}
		against("distinct-search", peer, index)
		against("distinct-crm", peer, cards)
		against("recorded-crm", peer, cards)
		against("unchanged-crm", peer, twice)
		against("deployed", peer, target{})
		against("deployed-catchup", peer, twice)
	}
	r.compare("deployed-catchup", "usersync / its own rate at one event a user",
		r.median("deployed-catchup", usersync, steadyRate)/r.median("deployed", usersync, steadyRate), target{">=", 3})
	r.compare("deployed-catchup", "peak resident MB", r.median("deployed-catchup", usersync, peakRSS), target{"<=", 250})
	against("distinct-search", plain, target{})
	against("distinct-search", ceiling, target{})
	against("distinct-search", ownCeiling, target{})
	against("distinct-crm", plain, target{">=", 8})
	against("distinct-crm", ceiling, target{">=", 0.85})
	against("distinct-crm", ownCeiling, target{})
	for _, of := range bothSinks.each() {
		against(nameOf("catchup", of), bento, target{">=", 2})
		against(nameOf("replay", of), bento, target{">=", 5})
	}

	r.compare("freshness", "p50 to the CRM commit, ms", r.median("freshness", usersync, crmP50), target{})
	r.compare("freshness", "p99 to the CRM commit, ms", r.median("freshness", usersync, crmP99), target{"<=", 100})
	r.compare("freshness", "p50 to searchable, ms", r.median("freshness", usersync, searchP50), target{})
	r.compare("freshness", "p99 to searchable, ms", r.median("freshness", usersync, searchP99), target{"<=", 1500})
	r.compare("memory", "peak resident MB", r.median("memory", usersync, peakRSS), target{"<=", 250})
	r.compare("many-partitions-memory", "peak resident MB", r.median("many-partitions-memory", usersync, peakRSS), target{"<=", 250})
	r.compare("recovery", "peak resident MB", r.median("recovery", usersync, peakRSS), target{"<=", 250})
	r.compare("recovery", "seconds until ready", r.median("recovery", usersync, seconds), target{})

	r.compare("long-backlog", "peak resident MB", r.median("long-backlog", usersync, peakRSS), target{"<=", 400})
	agents := func(f figure) float64 { return r.median("agents-crm", usersync, f) }
	r.compare("agents-crm", "agents' edits", agents(agentEdits), target{})
	r.compare("agents-crm", "p50 of their waits, ms", agents(agentP50), target{})
	r.compare("agents-crm", "p99 of their waits, ms", agents(agentP99), target{"<=", 250})
	r.compare("agents-crm", "the longest, ms", agents(agentMax), target{})
	r.compare("agents-crm", "deadlock victims", agents(agentVictims), target{"<=", 0})
	r.concludeHealing()

	for _, workload := range workloadNames() {
		against(workload, baseline, target{">=", 0.95})
	}

	for _, w := range catalogue(r.Options) {
		kept := func(c contender, f figure) float64 {
			return r.median(w.name(), c, f) / r.median(nameOf("distinct", w.sink), c, f)
		}
		switch {
		case w.family == "large-records":
			r.compare(w.name(), "peak resident MB", r.median(w.name(), usersync, peakRSS), target{"<=", 400})
		case !math.IsNaN(r.median(w.name(), usersync, arrival)):
			r.compare(w.name(), "the others' share of the clean rate", r.median(w.name(), usersync, rate)/r.median("recorded-crm", usersync, rate), target{">=", 0.7})
			r.compare(w.name(), "seconds until the rest arrive", r.median(w.name(), usersync, arrival), target{})
		case w.untuned:
			r.compare(w.name(), "share of the distinct rate", kept(usersync, rate), target{})
		case w.base:
			// Start-up weighs more on the short run, and would hide some of the fall.
			peer := scaleCeiling[w.sink]
			r.compare(w.name(), "share of the steady rate kept, against "+peer.name+"'s", kept(usersync, steadyRate), target{">=", kept(peer, steadyRate)})
		}
	}
}

func (r *report) concludeHealing() {
	const name = "healing"
	of := func(f figure) float64 { return r.median(name, usersync, f) }
	r.compare(name, "a clean pass's time / verify's, cards", of(cleanCRMSeconds)/of(verifyCRMSeconds), target{"<=", 1})
	r.compare(name, "a clean pass's time / verify's, index", of(cleanSearchSeconds)/of(verifySearchSeconds), target{"<=", 1})
	r.compare(name, "drain rate beside the pass / with none", of(rateBesidePass), target{">=", 0.95})
	r.compare(name, "the pass's share of the machine", of(passShare), target{"<=", 0.05})
	r.compare(name, "p99 to the CRM commit, ms", of(crmP99), target{"<=", 100})
	r.compare(name, "p99 to searchable, ms", of(searchP99), target{"<=", 1500})
	r.compare(name, "peak resident MB", of(passPeakRSS), target{"<=", 250})
	// Finding the drifted users takes a clean pass's time, however few they are.
	rebuilt := of(eventCount) / of(rebuildSeconds)
	r.compare(name, "mending rate / rebuild's, index", of(drifted)/(of(driftedSearchSeconds)-of(cleanSearchSeconds))/rebuilt, target{">=", 0.5})
	r.compare(name, "mending rate / rebuild's, cards", of(drifted)/(of(driftedCRMSeconds)-of(cleanCRMSeconds))/rebuilt, target{})
}
