//go:build !linux

package stack

import "syscall"

// Without a parent-death signal, a server outlives a parent that is killed outright.
func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}
