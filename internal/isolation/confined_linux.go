package isolation

import "syscall"

func confined() bool {
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, SandboxQuestion, 0, 0)
	return errno == SandboxAnswer
}
