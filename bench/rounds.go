package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// runAll goes on after a failed run, so that one fault does not cost the other results.
func (b *bench) runAll(ctx context.Context, workloads []workload, r *report) error {
	if b.Warm {
		if err := b.warm(ctx, workloads); err != nil {
			return fmt.Errorf("warm up: %w", err)
		}
	}
	for _, w := range workloads {
		data := newDataset(w.traffic, w.spread)
		for round := range w.rounds {
			for turn := range w.contenders {
				// Each round starts with another contender.
				c := w.contenders[(round+turn)%len(w.contenders)]
				err := b.runOnce(ctx, w, c, data, r.add)
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if err != nil {
					r.fail(w.name(), c.name, err)
				}
			}
		}
	}
	if len(r.Failures) > 0 {
		return fmt.Errorf("%d runs failed", len(r.Failures))
	}
	return nil
}

// warmRounds is how long a new broker and engine take to reach their steady cost.
const warmRounds = 3

// warm lets the broker's and the engine's compilers see each kind of work before any of it is timed.
func (b *bench) warm(ctx context.Context, workloads []workload) error {
	warmers := map[sink][]contender{crmSink: {usersync}, searchSink: {ceiling, ownCeiling, usersync}, bothSinks: {usersync}}
	for _, w := range catalogue(b.options) {
		if !slices.ContainsFunc(workloads, func(planned workload) bool {
			return w.kind == "distinct" && planned.sink.has(w.sink) || w.kind == "freshness" && planned.kind == w.kind
		}) {
			continue
		}
		progress("warming up with %s", w.name())
		for _, c := range slices.Repeat(warmers[w.sink], warmRounds) {
			if err := b.runOnce(ctx, w, c, newDataset(w.traffic, w.spread), func(string, string, sample) {}); err != nil {
				return err
			}
		}
	}
	return nil
}

// runOnce runs a contender through a workload and its sequel, and records each result that passes its check.
func (b *bench) runOnce(ctx context.Context, w workload, c contender, data dataset, record func(workload, contender string, result sample)) (err error) {
	s := &site{bench: b, workload: w, contender: c, data: data}
	defer func() { err = errors.Join(err, s.own.close()) }()
	if err := s.prepare(ctx); err != nil {
		return err
	}
	result, err := s.measure(ctx, c.run)
	if err != nil {
		return err
	}
	if record(w.name(), c.name, result); w.sequel == "" {
		return nil
	}
	if err := s.rest(ctx); err != nil {
		return err
	}
	if result, err = s.measure(ctx, w.sequelSteps[c.name]); err != nil {
		return fmt.Errorf("%s: %w", w.sequel, err)
	}
	record(nameOf(w.sequel, w.sink), c.name, result)
	return nil
}
