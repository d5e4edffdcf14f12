package stack

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMissingInstallerIsNamedWithItsRemedy(t *testing.T) {
	t.Setenv("USERSYNC_CACHE_DIR", t.TempDir())
	t.Setenv("PATH", t.TempDir())

	_, err := Start(t.Context(), Options{NoKafka: true})
	require.ErrorIs(t, err, ErrNoInstaller)
	assert.ErrorContains(t, err, "none of micromamba, mamba and conda is on PATH: install one")
}

func TestHalfFinishedInstallIsDoneAgainFromNothing(t *testing.T) {
	t.Setenv("USERSYNC_CACHE_DIR", t.TempDir())
	interrupted := errors.New("interrupted")
	_, err := cached(t.Context(), "tool", "", func(dir string) error {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "stump"), 0o755))
		return interrupted
	})
	require.ErrorIs(t, err, interrupted)

	dir, err := cached(t.Context(), "tool", "", func(dir string) error { return os.MkdirAll(filepath.Join(dir, "whole"), 0o700) })
	require.NoError(t, err)
	assert.NoDirExists(t, filepath.Join(dir, "stump"))
	info, err := os.Stat(filepath.Join(dir, "whole"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode().Perm(), "other users can enter it")
}

func TestConcurrentFirstUsesInstallOnce(t *testing.T) {
	t.Setenv("USERSYNC_CACHE_DIR", t.TempDir())
	var installs atomic.Int32
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			_, err := cached(t.Context(), "tool", "", func(dir string) error {
				installs.Add(1)
				return os.MkdirAll(dir, 0o755)
			})
			assert.NoError(t, err)
		})
	}
	users.Wait()
	assert.EqualValues(t, 1, installs.Load())
}
