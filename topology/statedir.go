package topology

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/usersync/usersync/internal/remedy"
)

// stateDir is the directory in which one runner keeps its table partitions:
// <root>/<group>/<slot>/<table topic's id>/<partition>. Replicas that share a
// root each lock a slot of their own.
type stateDir struct {
	path string
	lock *flock.Flock
}

func claimStateDir(root string, g Group) (*stateDir, error) {
	for slot := 0; ; slot++ {
		dir := &stateDir{path: filepath.Join(root, g.Name, strconv.Itoa(slot))}
		dir.lock = flock.New(dir.path + ".lock")
		var locked bool
		err := os.MkdirAll(dir.path, 0o700)
		if err == nil {
			locked, err = dir.lock.TryLock()
		}
		if err != nil {
			return nil, remedy.With(fmt.Errorf("state directory: %w", err), "set USERSYNC_STATE_DIR to a directory that this user can write")
		}
		if locked {
			return dir, nil
		}
	}
}

func (d *stateDir) release() { _ = d.lock.Unlock() }

// forTopic returns the directory for this incarnation of the table topic, and
// removes those of earlier ones, whose rows would pass for current.
func (d *stateDir) forTopic(name string) (string, error) {
	entries, err := os.ReadDir(d.path)
	if errors.Is(err, os.ErrNotExist) {
		err = os.MkdirAll(d.path, 0o700)
	}
	for _, entry := range entries {
		if entry.Name() != name {
			err = errors.Join(err, os.RemoveAll(filepath.Join(d.path, entry.Name())))
		}
	}
	return filepath.Join(d.path, name), err
}
