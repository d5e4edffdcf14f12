// Package e2e tests the usersync binary through a broker, PostgreSQL and a search engine.
package e2e

import (
	"testing"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// running returns a migrated rig with one replica.
func running(t *testing.T, env ...rig.Env) (*rig.Rig, *rig.Replica) {
	t.Helper()
	t.Parallel()
	r := rig.New(t, env...)
	return r, r.Start()
}
