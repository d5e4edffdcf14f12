package load

import (
	"sync"
	"sync/atomic"
)

// Mischief is a way in which the identity service or the CRM is not what its contract says.
type Mischief uint32

// The kinds of mischief.
const (
	// LoseEvents publishes only nine changes in ten.
	LoseEvents Mischief = 1 << iota
	// ChangeLinks links cards after their user's last event, links them to others, and restores deleted ones.
	ChangeLinks
	// WildVersions now and then sends a time in ticks for a Version.
	WildVersions
)

// Controls change a Load while it runs.
type Controls struct {
	mischief atomic.Uint32

	// topic is held while a batch is published.
	topic   sync.Mutex
	added   int32
	changes int
}

// Begin starts some mischief, and returns the function that ends it.
func (c *Controls) Begin(m Mischief) (end func()) {
	c.mischief.Or(uint32(m))
	return func() { c.mischief.And(^uint32(m)) }
}

// ChangeTopic holds the load back while change runs, which takes and returns the topic's number of partitions.
func (c *Controls) ChangeTopic(change func(partitions int32) (int32, error)) error {
	c.topic.Lock()
	defer c.topic.Unlock()
	partitions, err := change(Partitions + c.added)
	c.added, c.changes = partitions-Partitions, c.changes+1
	return err
}
