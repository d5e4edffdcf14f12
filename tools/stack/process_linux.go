package stack

import "syscall"

// A change of user clears the parent-death signal. Go sets it after applying
// Credential, so the user must be changed there, never through su or runuser.
func signalWhenOrphaned(attr *syscall.SysProcAttr, sig syscall.Signal) { attr.Pdeathsig = sig }
