package rebuild

import (
	"sync"
	"time"

	"github.com/usersync/usersync/sinks/elastic"
)

// meter counts the rows of the phase under way.
type meter struct {
	show func(phase elastic.Phase, done, total int64)

	mu          sync.Mutex
	phase       elastic.Phase
	done, total int64
}

// begin starts a phase, and returns the function that notes its length.
func (m *meter) begin(phase elastic.Phase, result *Result) (end func()) {
	m.update(func() { m.phase, m.done = phase, 0 })
	started := time.Now()
	return func() { result.Seconds[phase] = time.Since(started).Seconds() }
}

func (m *meter) restart() { m.update(func() { m.done = 0 }) }

func (m *meter) advance(rows int) { m.update(func() { m.done += int64(rows) }) }

func (m *meter) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.total = max(m.total, m.done) // users sign up meanwhile
	m.show(m.phase, m.done, m.total)
}

func (m *meter) state(owner string) elastic.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return elastic.State{Owner: owner, Phase: m.phase, Done: m.done, Total: m.total, Heartbeat: time.Now().UTC()}
}
