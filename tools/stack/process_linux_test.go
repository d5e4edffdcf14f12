package stack_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/tools/stack"
)

const doomedVar = "USERSYNC_STACK_TEST_DOOMED_PARENT"

type footprint struct {
	PIDs []int
	Dirs []string
}

// TestNothingOutlivesAKilledParent runs itself in a second process, which plays the parent.
func TestNothingOutlivesAKilledParent(t *testing.T) {
	if os.Getenv(doomedVar) != "" {
		s, err := stack.Start(t.Context(), stack.Options{Search: stack.SearchOptions{QuickStart: true, HeapMB: 256}})
		require.NoError(t, err)
		closeAtEnd(t, s)
		require.NoError(t, json.NewEncoder(os.Stdout).Encode(footprint{
			PIDs: []int{s.Postgres.PID(), s.Search.PID()},
			Dirs: []string{s.Postgres.Dir(), s.Search.Dir(), s.Kafka.Dir()},
		}))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), doomedVar+"=1")
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	parent, err := stack.Supervise(cmd)
	require.NoError(t, err)
	t.Cleanup(parent.Kill)
	var left footprint
	require.NoError(t, json.NewDecoder(stdout).Decode(&left))
	for _, pid := range left.PIDs {
		require.True(t, alive(pid))
	}

	require.NoError(t, parent.Signal(syscall.SIGKILL))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for _, pid := range left.PIDs {
			assert.False(t, alive(pid), "process %d", pid)
		}
		for _, dir := range left.Dirs {
			assert.NoDirExists(t, dir)
		}
	}, time.Minute, 50*time.Millisecond)
}

// alive counts a zombie as dead: in a container, often nothing reaps orphans.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestChildIsUnprivilegedAndOutlivesTheThreadThatAskedForIt(t *testing.T) {
	dir, err := stack.NewWorkdir("test")
	require.NoError(t, err)
	closeAtEnd(t, dir)
	cmd := dir.Command(t.Context(), "/bin/sh", "-c", "read -r _; id -u")
	var uid strings.Builder
	cmd.Stdout = &uid
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)

	var child *stack.Process
	thread := make(chan int)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread ends with the goroutine.
		child, err = stack.Supervise(cmd)
		thread <- syscall.Gettid()
	}()
	tid := <-thread
	require.NoError(t, err)
	t.Cleanup(child.Kill)
	// The runtime parks the main thread instead of ending it.
	require.Eventually(t, func() bool { return tid == os.Getpid() || !alive(tid) }, time.Minute, 10*time.Millisecond)

	require.NoError(t, stdin.Close())
	<-child.Done()
	assert.True(t, cmd.ProcessState.Success(), cmd.ProcessState)
	assert.Regexp(t, `^[1-9]\d*\n$`, uid.String())
}
