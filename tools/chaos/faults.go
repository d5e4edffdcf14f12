package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// storm injects each fault at its time, and returns once all are over. Faults
// overlap, but those on one replica's process take turns.
func (t *trial) storm(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range t.plan.storm {
		group.Go(func() error {
			if pause(ctx, f.at); ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := t.inject(ctx, f); err != nil {
				return fmt.Errorf("%v: %w", f, err)
			}
			t.count(f.kind)
			t.log.Printf("over:  %v", f)
			return nil
		})
	}
	return group.Wait()
}

// inject causes a fault and undoes it.
func (t *trial) inject(ctx context.Context, f fault) error {
	if f.kind.isDrift() {
		return t.drift(ctx, f)
	}
	if f.kind.strainsDatabase() {
		return t.strain(ctx, f)
	}
	switch f.kind {
	case cut, swallow:
		t.log.Printf("begin: %v", f)
		proxy := t.proxies[f.seat][f.link]
		if f.kind == cut {
			proxy.Refuse()
		} else {
			proxy.Swallow()
		}
		pause(ctx, f.hold)
		proxy.Restore()
		return nil
	case restartDatabase:
		return t.restart(ctx, f, database)
	case restartBroker:
		return t.restart(ctx, f, broker)
	case restartEngine:
		return t.restart(ctx, f, engine)
	}
	r := t.replicas[f.seat]
	r.Lock()
	defer r.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx) // the fault before may have left the seat empty
	}
	t.log.Printf("begin: %v", f)
	err := r.suffer(ctx, f)
	if err != nil {
		t.abort(fmt.Errorf("%v: %w", f, err))
	}
	return err
}

func (t *trial) restart(ctx context.Context, f fault, which service) error {
	t.restarting[which].Lock()
	defer t.restarting[which].Unlock()
	t.log.Printf("begin: %v", f)
	server := t.servers[which]
	if f.crash {
		server.Kill()
	} else {
		server.Stop()
	}
	pause(ctx, f.hold)
	// The next seed needs the server even if this one has failed.
	return server.Start(t.lifetime)
}

func (r *replica) suffer(ctx context.Context, f fault) error {
	wait := func() error { pause(ctx, f.hold); return nil }
	replace := func(crash bool, meanwhile func() error) error {
		if err := errors.Join(r.stop(crash), meanwhile()); err != nil {
			return err
		}
		return r.start(ctx, stormSession)
	}
	switch f.kind {
	case freeze:
		return errors.Join(r.process.Signal(syscall.SIGSTOP), wait(), r.process.Signal(syscall.SIGCONT))
	case scaleUp:
		return errors.Join(r.start(ctx, stormSession), wait(), r.stop(false))
	case damagedFiles:
		return replace(false, r.damage)
	case wipeState:
		return replace(f.crash, func() error { return os.RemoveAll(r.stateDir()) })
	case staleState:
		backup := r.stateDir() + ".backup"
		if err := replace(false, func() error { return os.CopyFS(backup, os.DirFS(r.stateDir())) }); err != nil {
			return err
		}
		pause(ctx, f.hold)
		return replace(f.crash, func() error { return errors.Join(os.RemoveAll(r.stateDir()), os.Rename(backup, r.stateDir())) })
	}
	// What is left differs in the signal and in how long the seat stays empty.
	return replace(f.kind == kill, wait)
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
