package stack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// ErrNoInstaller means that a package is not in the cache and nothing on PATH can fetch it.
var ErrNoInstaller = errors.New("none of micromamba, mamba and conda is on PATH: " +
	"install one (https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html) and try again")

// Install returns the prefix of a cached conda environment that holds the given
// conda-forge packages, such as "prometheus" or "postgresql=18", installing
// them on first use. Programs are in the prefix's bin directory.
func Install(ctx context.Context, specs ...string) (string, error) {
	return cached(ctx, strings.Join(specs, " "), "", func(prefix string) error {
		return condaCreate(ctx, prefix, specs...)
	})
}

func condaCreate(ctx context.Context, prefix string, specs ...string) error {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if installer, err := exec.LookPath(name); err == nil {
			args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
			return run(exec.CommandContext(ctx, installer, append(args, specs...)...))
		}
	}
	return ErrNoInstaller
}

// cacheDir avoids root's home, which the unprivileged servers cannot enter.
func cacheDir() (string, error) {
	switch dir := os.Getenv("USERSYNC_CACHE_DIR"); {
	case dir != "":
		return filepath.Abs(dir)
	case isRoot() && runtime.GOOS == "darwin":
		return "/Library/Caches/usersync", nil
	case isRoot():
		return "/var/cache/usersync", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "usersync"), err
}

// cached returns the cache directory for a name and a recipe, calling fill to
// create it unless an earlier call finished doing so. Conda environments cannot
// be moved, so a marker file, not a rename, tells a finished one from a stump.
func cached(ctx context.Context, name, recipe string, fill func(dir string) error) (string, error) {
	root, err := cacheDir()
	if err != nil {
		return "", fmt.Errorf("find a cache directory (set USERSYNC_CACHE_DIR): %w", err)
	}
	slug := strings.Map(func(r rune) rune {
		if r == '.' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' {
			return r
		}
		return '-'
	}, name)
	digest := sha256.Sum256([]byte(name + recipe))
	dir := filepath.Join(root, fmt.Sprintf("%s-%x", slug, digest[:4]))
	marker := filepath.Join(dir, ".installed")
	if exists(marker) {
		return dir, nil
	}

	if err := makeCacheDir(root); err != nil {
		return "", fmt.Errorf("create the cache directory (set USERSYNC_CACHE_DIR to move it): %w", err)
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	if exists(marker) {
		return dir, nil
	}

	fmt.Fprintf(os.Stderr, "Installing %s into %s (first use only)\n", name, root)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	// Under a strict umask, nobody could not read what root has installed.
	if err := run(exec.CommandContext(ctx, "chmod", "-R", "a+rX", dir)); err != nil {
		return "", err
	}
	return dir, os.WriteFile(marker, nil, 0o644)
}

func makeCacheDir(root string) error {
	if exists(root) {
		return nil
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	return os.Chmod(root, 0o755)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// run runs a short command and puts the end of its output into the error.
func run(cmd *exec.Cmd) error {
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), explainDenied(err), tail(out))
	}
	return nil
}

func tail(output []byte) string {
	const limit = 4000
	return strings.TrimSpace(string(output[max(0, len(output)-limit):]))
}
