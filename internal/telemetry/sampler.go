package telemetry

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Each kind of line may come in a burst of logBurst, and then logRate times a second.
const (
	logBurst = 200
	logRate  = 10
)

// sampler keeps one kind of log line from flooding, and from hiding the other kinds.
type sampler struct {
	log     *slog.Logger
	level   slog.Level
	message string
	// limiter is nil at debug level, which shows every line.
	limiter *rate.Limiter
	// quietUntil, in Unix nanoseconds, spares the limiter's lock during a flood.
	quietUntil atomic.Int64
	suppressed atomic.Int64
}

func newSampler(log *slog.Logger, level slog.Level, message string) *sampler {
	s := &sampler{log: log, level: level, message: message}
	if !log.Enabled(context.Background(), slog.LevelDebug) {
		s.limiter = rate.NewLimiter(logRate, logBurst)
	}
	return s
}

// admit reports whether a line may be written now.
func (s *sampler) admit(now time.Time) bool {
	if s.limiter == nil {
		return true
	}
	if now.UnixNano() >= s.quietUntil.Load() {
		if s.limiter.AllowN(now, 1) {
			return true
		}
		s.quietUntil.Store(now.Add(time.Second / logRate).UnixNano())
	}
	s.suppressed.Add(1)
	return false
}

// write logs an admitted line, with the number left out before it.
func (s *sampler) write(attrs ...slog.Attr) {
	if n := s.suppressed.Swap(0); n > 0 {
		attrs = append(attrs, slog.Int64("suppressed", n))
	}
	s.log.LogAttrs(context.Background(), s.level, s.message, attrs...)
}
