package sandbox

import "golang.org/x/sys/unix"

const (
	auditArch = unix.AUDIT_ARCH_AARCH64
	// sysChmod is no call's number, as arm64 has only fchmodat.
	sysChmod = 1<<31 - 1
)

var olderHarmlessCalls, olderOwnerCalls []uint32
