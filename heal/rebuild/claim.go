package rebuild

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks/elastic"
)

const (
	beatInterval = 2 * time.Second
	// silence is how long a heartbeat must stand still before its rebuild is
	// replaced. The watcher times it, so no two clocks are compared.
	silence = 6 * beatInterval
)

// claim is a job's hold on the Next role.
type claim struct {
	job   Job
	name  string
	sink  *elastic.Sink // reaches only this index
	meter *meter
}

func errRace() error {
	return remedy.With(errors.New("another rebuild has just started"), "wait for it to finish")
}

func errReplaced(index string) error {
	return remedy.With(fmt.Errorf("%s was taken from this job: another rebuild has replaced it, or its alias was changed", index),
		"see which index serves with `usersync status`")
}

// claim creates the next index. The engine gives its name and its role to one caller only.
func (j Job) claim(ctx context.Context, total int64) (*claim, error) {
	layout, err := j.Index.Layout(ctx)
	if err != nil {
		return nil, err
	}
	if serving, _ := layout.In(elastic.Serving); j.KeepShards {
		j.Shards = max(j.Shards, serving.Shards)
	}
	catalog, err := j.Index.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	if other, building := catalog.In(elastic.Next); building {
		if err := j.replace(ctx, other); err != nil {
			return nil, err
		}
	}
	c := &claim{job: j, name: j.Index.IndexName(catalog.NextGeneration()), meter: &meter{phase: elastic.Backfilling, total: total, show: j.Progress}}
	c.sink, err = j.Index.CreateNext(ctx, c.name, j.Shards, c.meter.state(j.Owner))
	if errors.Is(err, elastic.ErrIndexExists) {
		return nil, errRace()
	}
	return c, err
}

// replace frees the Next role, if the rebuild that holds it shows no sign of life.
func (j Job) replace(ctx context.Context, other elastic.Entry) error {
	for deadline := time.Now().Add(silence); time.Now().Before(deadline); {
		if err := pause.For(ctx, beatInterval/4); err != nil {
			return err
		}
		catalog, err := j.Index.Catalog(ctx)
		if err != nil {
			return err
		}
		if now, _ := catalog.In(elastic.Next); now.Name != other.Name || !now.State.Heartbeat.Equal(other.State.Heartbeat) {
			if now.Name == other.Name {
				other = now
			}
			return remedy.With(fmt.Errorf("another rebuild is running: %s builds %s (%s, %d of %d rows)",
				other.State.Owner, other.Name, other.State.Phase, other.State.Done, other.State.Total), "wait for it to finish, or stop it")
		}
	}
	if err := retire(ctx, j.Index, other, elastic.Next); err != nil {
		return fmt.Errorf("take over from the stopped rebuild of %s, which another may have just done: %w", other.Name, err)
	}
	return nil
}

func (c *claim) owns(e elastic.Entry) bool {
	return e.Name == c.name && e.State.Owner == c.job.Owner && e.State.Phase != elastic.Retired
}

// hold runs work under a heartbeat, and cancels it if the claim is lost.
func (c *claim) hold(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for pause.For(ctx, beatInterval) == nil {
			if !c.beat(ctx) {
				cancel(errReplaced(c.name))
			}
		}
	}()
	err := work(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(nil)
	<-stopped
	return err
}

// beat notes the progress, and returns false once the claim is known to be lost. A failed beat waits for the next.
func (c *claim) beat(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, silence/2)
	defer cancel()
	catalog, err := c.job.Index.Catalog(ctx)
	if err != nil {
		return true
	}
	next, _ := catalog.In(elastic.Next)
	if !c.owns(next) {
		return false
	}
	_ = c.job.Index.Note(ctx, next, c.meter.state(c.job.Owner))
	return true
}

// abandon removes the index of a rebuild that has failed or was interrupted, and returns the cause.
func (c *claim) abandon(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		cause = fmt.Errorf("the rebuild of %s was interrupted", c.name)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	catalog, err := c.job.Index.Catalog(ctx)
	if next, _ := catalog.In(elastic.Next); err == nil && c.owns(next) {
		if err = retire(ctx, c.job.Index, next, elastic.Next); err == nil {
			_, err = deleteOrphans(ctx, c.job.Index, isDebris)
		}
	}
	if err != nil {
		return fmt.Errorf("%w (the next rebuild will remove %s)", cause, c.name)
	}
	return cause
}
