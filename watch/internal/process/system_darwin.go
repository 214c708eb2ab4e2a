package process

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios, setTermiosAndFlush = unix.TIOCGETA, unix.TIOCSETA, unix.TIOCSETAF

// macOS has no way to adopt orphans, or to tie a child's life to ours.
func adoptOrphans()                      {}
func dieWithParent(*syscall.SysProcAttr) {}

// useDefaultAction does what signal.Reset does not: Go keeps its own handler for a stop signal.
func useDefaultAction(s syscall.Signal) {
	var action [3]uint64
	_, _, _ = syscall.RawSyscall(syscall.SYS_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&action)), 0)
}

func processes() []member {
	const stopped, zombie = 4, 5
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var all []member
	for _, p := range table {
		if p.Proc.P_stat != zombie {
			all = append(all, member{pid: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), group: int(p.Eproc.Pgid), stopped: p.Proc.P_stat == stopped})
		}
	}
	return all
}
