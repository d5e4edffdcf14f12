package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/tools/chaos/load"
	"github.com/usersync/usersync/tools/chaos/oracle"
)

// sweepPatience is how long the periodic sweep gets to close the conflicts that the last edits freed.
const sweepPatience = 15 * time.Second

// healPatience is how long healing gets: several passes, and the grace of each.
const healPatience = time.Minute

// trial is one plan carried out on one binary, in a fresh installation.
type trial struct {
	*services
	name, binary string
	plan         plan
	// dir holds the logs and the replicas' state.
	dir string

	// lifetime is the whole run's; abort ends this trial alone.
	lifetime context.Context
	abort    context.CancelCauseFunc
	log      *log.Logger
	site     oracle.Site
	admin    *kadm.Client
	replicas [seats]*replica
	controls load.Controls
	// index is the name of the one that serves, once that is not the first.
	index string

	counting sync.Mutex
	result   result
}

// try runs a trial, and keeps its logs under logs/name.
func (s *services) try(ctx context.Context, name, binary string, p plan, logs string) result {
	t := &trial{services: s, name: name, binary: binary, plan: p, dir: filepath.Join(logs, name), lifetime: ctx}
	t.result = result{Name: name, Seed: p.seed, Faults: map[kind]int{}, Takeover: map[kind]float64{}, Findings: map[oracle.Kind]int{}, Logs: t.dir}
	started := time.Now()
	if err := t.run(ctx); err != nil {
		t.result.Error = err.Error()
	}
	t.result.Seconds = time.Since(started).Seconds()
	if t.result.failed() {
		for which, server := range s.servers {
			text, _ := os.ReadFile(server.LogFile()) // the failure is reported with these or without
			_ = os.WriteFile(filepath.Join(t.dir, string(which)+".log"), text, 0o600)
		}
	} else {
		_ = os.RemoveAll(filepath.Join(t.dir, "state"))
	}
	return t.result
}

func (t *trial) run(ctx context.Context) error {
	if err := os.Mkdir(t.dir, 0o700); err != nil {
		return err
	}
	journal, err := os.Create(filepath.Join(t.dir, "faults.log"))
	if err != nil {
		return err
	}
	defer journal.Close()
	t.log = log.New(journal, "", log.Ltime|log.Lmicroseconds|log.LUTC)
	for seat := range t.replicas {
		t.replicas[seat] = &replica{trial: t, seat: seat}
	}
	ctx, t.abort = context.WithCancelCause(ctx)
	defer t.abort(nil)

	for _, step := range []func(context.Context) error{t.install, t.disturb, t.judge} {
		if err = step(ctx); err != nil {
			break
		}
	}
	errs := []error{cmp.Or(context.Cause(ctx), err)}
	for _, r := range t.replicas {
		errs = append(errs, r.stop(true), r.checkLog())
	}
	if t.lifetime.Err() == nil {
		errs = append(errs, t.uninstall(t.lifetime))
	}
	return errors.Join(errs...)
}

// disturb runs the load and the faults, until both are over.
func (t *trial) disturb(ctx context.Context) error {
	session := stormSession
	if t.plan.takeover {
		session = 0
	}
	if err := errors.Join(t.replaceAll(ctx, session), t.awaitStable(ctx)); err != nil {
		return err
	}
	t.log.Print("the load starts")
	calm := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return load.Load{
			Seed: t.plan.seed, Events: t.plan.events, Rate: float64(t.plan.events) / t.plan.length.Seconds(),
			DB: t.site.DB, Broker: t.site.Broker, Topic: t.site.Topic, Controls: &t.controls,
		}.Run(ctx, calm)
	})
	group.Go(func() error {
		defer close(calm)
		if t.plan.takeover {
			if err := t.measureTakeovers(ctx); err != nil {
				return err
			}
			if err := t.replaceAll(ctx, stormSession); err != nil {
				return err
			}
		}
		return t.storm(ctx)
	})
	return group.Wait()
}

// replaceAll fills the regular seats with new processes.
func (t *trial) replaceAll(ctx context.Context, session time.Duration) error {
	return t.eachReplica(func(r *replica) error { return errors.Join(r.stop(false), r.start(ctx, session)) })
}

func (t *trial) eachReplica(do func(*replica) error) error {
	var group errgroup.Group
	for _, r := range t.replicas[:replicas] {
		group.Go(func() error { return do(r) })
	}
	return group.Wait()
}

// judge lets the replicas finish, stops them, and asks the oracle about what they have left.
func (t *trial) judge(ctx context.Context) error {
	t.log.Print("the load and the faults are over")
	// A replica that is alive and never rejoins would otherwise pass, on the others' work.
	if err := t.awaitStable(ctx); err != nil {
		return err
	}
	if err := t.awaitCommits(ctx, 0); err != nil {
		return err
	}
	if err := t.awaitRequests(ctx); err != nil {
		return err
	}
	t.log.Print("everything is committed")
	truth, err := t.awaitRest(ctx)
	if err != nil {
		return err
	}
	if t.plan.host {
		if err := await(ctx, sweepPatience, t.checkRefusalsClosed); err != nil {
			return err
		}
	}
	if err := t.eachReplica(func(r *replica) error { return r.stop(false) }); err != nil {
		return err
	}
	t.log.Print("the replicas have stopped")
	verdict, err := t.site.Check(ctx, truth)
	if err != nil {
		return err
	}
	t.log.Printf("the oracle has %d findings", len(verdict.Findings))
	t.result.Checked = verdict.Checked
	if !t.plan.drift && verdict.Checked.Events < t.plan.events {
		return fmt.Errorf("the topic has %d events of the %d that were published", verdict.Checked.Events, t.plan.events)
	}

	var report strings.Builder
	for _, f := range verdict.Findings {
		if t.result.Findings[f.Kind]++; t.result.Findings[f.Kind] == 1 {
			t.result.Examples = append(t.result.Examples, f)
		}
		fmt.Fprintf(&report, "%s, user %s: %s\n%s", f.Kind, f.User, f.Detail, truth.History(f.User))
	}
	if err := os.WriteFile(filepath.Join(t.dir, "findings.txt"), []byte(report.String()), 0o600); err != nil || t.plan.explained == 0 || len(verdict.Findings) > 0 {
		return err
	}
	return t.checkExplain(ctx)
}

// awaitRest returns the truth once the replicas have had the time for their own work. Whatever is still wrong then, the caller's check reports.
func (t *trial) awaitRest(ctx context.Context) (*oracle.Truth, error) {
	read, limit := t.site.ReadTruth, sweepPatience
	if t.plan.drift {
		read, limit = t.site.ReadSource, healPatience
	}
	truth, err := read(ctx)
	if err != nil {
		return nil, err
	}
	_ = await(ctx, limit, func() (err error) {
		var v oracle.Verdict
		if t.plan.drift {
			pause(ctx, 2*time.Second) // a check costs as much as a pass
			v, err = t.site.Check(ctx, truth)
		} else {
			err = t.site.CheckCards(ctx, truth, &v)
		}
		if len(v.Findings) > 0 && (t.plan.drift || t.plan.host || !slices.ContainsFunc(v.Findings, func(f oracle.Finding) bool { return f.Kind == oracle.LostUpdate })) {
			t.log.Printf("waiting, with %d findings", len(v.Findings))
			return errors.New("a sweep or a pass may be due")
		}
		return err
	})
	return truth, nil
}

func (t *trial) count(k kind) {
	t.counting.Lock()
	defer t.counting.Unlock()
	t.result.Faults[k]++
}
