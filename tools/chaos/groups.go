package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/twmb/franz-go/pkg/kadm"
)

// patience is how long replicas get to do what they must, however slow the machine.
const patience = 2 * time.Minute

var takeoverTargets = map[kind]time.Duration{kill: 20 * time.Second, terminate: 10 * time.Second}

// measureTakeovers ends one replica in each way, with nothing else wrong and with default timings.
func (t *trial) measureTakeovers(ctx context.Context) error {
	for i, how := range []kind{terminate, kill} {
		r := t.replicas[(int(t.plan.seed%replicas)+i)%replicas]
		if err := t.awaitStable(ctx); err != nil {
			return err
		}
		if err := t.awaitPace(ctx); err != nil {
			return err
		}
		t.log.Printf("begin: timed %s (replica %d)", how, r.seat)
		signalled := time.Now()
		if err := r.stop(how == kill); err != nil {
			return err
		}
		// A commit covers only what is applied, and the victim cannot have seen these records.
		if err := t.awaitCommits(ctx, 1); err != nil {
			return fmt.Errorf("after %s: %w", how, err)
		}
		t.result.Takeover[how] = time.Since(signalled).Seconds()
		t.count(how)
		t.log.Printf("over:  timed %s, taken over in %.1f s", how, t.result.Takeover[how])
		if how == terminate {
			if err := r.start(ctx, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitPace gives the replicas some time to get within a second of the
// load, so that the backlog of a cold start is not timed as takeover.
func (t *trial) awaitPace(ctx context.Context) error {
	for deadline := time.Now().Add(12 * time.Second); time.Now().Before(deadline); {
		started := time.Now()
		if err := t.awaitCommits(ctx, 1); err != nil || time.Since(started) < time.Second {
			return err
		}
	}
	return nil
}

// awaitStable waits until every replica has its share of both groups.
func (t *trial) awaitStable(ctx context.Context) error {
	return await(ctx, patience, func() error {
		groups, err := t.admin.DescribeGroups(ctx, t.groups()...)
		for _, name := range t.groups() {
			if g := groups[name]; g.State != "Stable" || len(g.Members) != replicas {
				return errors.Join(fmt.Errorf("group %s is %s with %d members", name, g.State, len(g.Members)), err)
			}
		}
		return err
	})
}

// awaitCommits waits until both groups have committed, on every partition, all
// that is there now and that many records more.
func (t *trial) awaitCommits(ctx context.Context, more int64) error {
	var ends kadm.ListedOffsets
	err := await(ctx, patience, func() (err error) {
		ends, err = t.admin.ListEndOffsets(ctx, t.site.Topic)
		return errors.Join(err, ends.Error())
	})
	if err != nil {
		return err
	}
	return await(ctx, patience, func() error {
		for _, group := range t.groups() {
			commits, err := t.admin.FetchOffsets(ctx, group)
			if err != nil {
				return err
			}
			for partition, end := range ends[t.site.Topic] {
				if commit, _ := commits.Lookup(t.site.Topic, partition); commit.At < end.Offset+more {
					return fmt.Errorf("group %s is stuck on partition %d at offset %d of %d", group, partition, commit.At, end.Offset+more)
				}
			}
		}
		return nil
	})
}

func (t *trial) groups() []string { return []string{t.site.CRMGroup, t.site.SearchGroup} }

// await polls until condition returns nil, and past the limit returns its last error.
func await(ctx context.Context, limit time.Duration, condition func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, condition() },
		backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(limit))
	return err
}

// awaitRequests waits until the search group has answered every request to mend. A replica makes one within two seconds of a write that may land late.
func (t *trial) awaitRequests(ctx context.Context) error {
	pause(ctx, 2*time.Second)
	topic := t.site.SearchGroup + ".redrive"
	ends, err := t.admin.ListEndOffsets(ctx, topic)
	if err != nil {
		return err
	}
	return await(ctx, patience, func() error {
		commits, err := t.admin.FetchOffsets(ctx, t.site.SearchGroup)
		for partition, end := range ends[topic] {
			if commit, _ := commits.Lookup(topic, partition); max(commit.At, 0) < end.Offset {
				return errors.Join(fmt.Errorf("a request in partition %d of %s is not answered", partition, topic), err)
			}
		}
		return err
	})
}
