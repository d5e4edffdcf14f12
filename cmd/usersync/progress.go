package main

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/usersync/usersync/internal/pause"
)

// progress shows a bar for each phase of a long command, on a terminal only.
type progress struct {
	mu    sync.Mutex
	phase string
	bar   *progressbar.ProgressBar
}

func (p *progress) show(phase string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if phase != p.phase {
		p.phase, p.bar = phase, progressbar.NewOptions64(max(total, 1),
			progressbar.OptionSetVisibility(isTerminal(os.Stderr)), progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetDescription(phase), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(min(done, p.bar.GetMax64())) // a bar is not worth failing for
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// repeating is the flag of the commands that can run periodically.
type repeating struct {
	Every time.Duration `placeholder:"DURATION" help:"Keep running, with this pause between runs."`
}

// repeat returns a job that calls do at once, and again after every pause. A failure waits for the next turn.
func (r repeating) repeat(log *slog.Logger, name string, do func(context.Context) error) job {
	return func(ctx context.Context) error {
		for {
			if err := do(ctx); err != nil && ctx.Err() == nil {
				log.Error(name+" failed", "error", err)
			}
			if pause.For(ctx, r.Every) != nil {
				return nil
			}
		}
	}
}

func flagNotNegative(p *problems, flag string, value time.Duration) {
	if value < 0 {
		p.addLine("--" + flag + " is " + value.String() + ": it cannot be below zero")
	}
}
