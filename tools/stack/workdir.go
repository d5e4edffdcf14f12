package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// nobody is the conventional user and group id of the unprivileged account.
const nobody = 65534

// janitorScript waits for its standard input to close, which happens however
// the parent ends. It repeats the removal because a dying server may still write.
const janitorScript = `read -r _; for _ in 1 2 3 4 5; do rm -rf -- "$1"; sleep 1; [ -e "$1" ] || break; done`

// Workdir is a private temporary directory for one server. Under root it
// belongs to nobody, because the servers refuse to run as root. It is removed
// by Close, or soon after this process dies.
type Workdir struct {
	Path    string
	janitor *exec.Cmd
}

// NewWorkdir creates a Workdir whose name contains the given one.
func NewWorkdir(name string) (*Workdir, error) {
	path, err := os.MkdirTemp("", "usersync-"+name+"-")
	if err != nil {
		return nil, err
	}
	janitor := exec.Command("/bin/sh", "-c", janitorScript, "janitor", path)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// The command holds the pipe's write end open until Wait.
	if _, err = janitor.StdinPipe(); err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	dir := &Workdir{Path: path, janitor: janitor}
	if err := handOver(path); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// Join returns the absolute path of a name in the directory.
func (w *Workdir) Join(name string) string { return filepath.Join(w.Path, name) }

// WriteFiles writes files, by relative path, that only the server's user can read.
func (w *Workdir) WriteFiles(files map[string]string) error {
	root, err := os.OpenRoot(w.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := root.WriteFile(name, []byte(content), 0o600); err != nil {
			return err
		}
		for ; isRoot() && name != "."; name = filepath.Dir(name) {
			if err := root.Lchown(name, nobody, nobody); err != nil {
				return err
			}
		}
	}
	return nil
}

// Command prepares a program to run in the directory, as its owner. The
// environment is minimal, so that the caller's PG* or JAVA_* variables and
// secrets do not reach it.
func (w *Workdir) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = w.Path
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.Path, "TMPDIR=" + w.Path}
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if isRoot() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Close removes the directory. It may be called again.
func (w *Workdir) Close() error {
	if err := os.RemoveAll(w.Path); err != nil {
		return err
	}
	_ = w.janitor.Process.Kill()
	_ = w.janitor.Wait() // Reports only the kill.
	return nil
}

func isRoot() bool { return os.Geteuid() == 0 }

func handOver(path string) error {
	if !isRoot() {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

func explainDenied(err error) error {
	if isRoot() && errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w (under root the servers run as nobody, who must be able to enter USERSYNC_CACHE_DIR and TMPDIR)", err)
	}
	return err
}
