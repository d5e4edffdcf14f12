package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/heal/rebuild"
	"github.com/usersync/usersync/sinks/elastic"
)

type rebuildCmd struct {
	Rollback       bool          `help:"Switch back to the previous index."`
	RollbackWindow time.Duration `env:"USERSYNC_ROLLBACK_WINDOW" default:"24h" help:"How long the index that stops serving is kept current; 0 removes it at once."`
	shrinking
	repeating
	output
	eventSettings
	logSettings
	identitySettings
	engineSettings
}

func (*rebuildCmd) Help() string {
	return `Builds a new index, compares every document with the source, and switches the alias. Replicas keep running.
Unless USERSYNC_ES_SHARDS is set, the new index has as many shards as the serving one.

Examples:

	usersync rebuild
	usersync rebuild --rollback
	usersync rebuild --every 168h --rollback-window 48h`
}

func (c *rebuildCmd) Run(ctx context.Context, p *problems, line *kong.Context) error {
	flagNotNegative(p, "every", c.Every)
	flagNotNegative(p, "rollback-window", c.RollbackWindow)
	if c.Rollback && c.Every > 0 {
		p.addLine("--rollback and --every do not go together: keep one")
	}
	host, _ := os.Hostname()
	source, log := c.users(ctx, p, &c.eventSettings), c.logger(p)
	job := rebuild.Job{
		Index: c.index(p, source), Source: source, Window: c.RollbackWindow, AllowShrink: c.AllowShrink,
		// Containers share host names and process ids.
		Owner:  fmt.Sprintf("%s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:6])),
		Shards: c.ESShards,
		KeepShards: os.Getenv(envPrefix+"ES_SHARDS") == "" &&
			!slices.ContainsFunc(line.Path, func(word *kong.Path) bool { return word.Flag != nil && word.Flag.Name == "es-shards" }),
	}
	if err := p.err(); err != nil {
		return err
	}
	limitMemory(walkMemory)
	once := func(ctx context.Context) error { return c.once(ctx, job) }
	if c.Every > 0 {
		return c.repeat(log, "rebuild", once)(ctx)
	}
	return once(ctx)
}

func (c *rebuildCmd) once(ctx context.Context, job rebuild.Job) error {
	if !c.AllowShrink {
		if err := heal.CheckPlausible(ctx, job.Source, job.Index); err != nil {
			return err
		}
	}
	var bars progress
	job.Progress = func(phase elastic.Phase, done, total int64) { bars.show(string(phase), done, total) }
	run := job.Rebuild
	if c.Rollback {
		run = job.Rollback
	}
	result, err := run(ctx)
	if bars.clear(); err != nil {
		return err
	}
	return show(c.output, result, func(t *table) {
		t.line("%s now points to %s: %d documents agree with the source, %d of them after mending.", c.ESAlias, result.Index, result.Documents, result.Mended)
		if result.Previous != "" {
			t.line("`usersync rebuild --rollback` switches to %s until %s.", result.Previous, result.KeepUntil.Format(time.RFC3339))
		}
		for _, name := range result.Deleted {
			t.line("Deleted %s.", name)
		}
	})
}
