package process

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios, setTermiosAndFlush = unix.TCGETS, unix.TCSETS, unix.TCSETSF

// adoptOrphans keeps a process whose parent has gone among our descendants.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// useDefaultAction does what signal.Reset does not: Go keeps its own handler for a stop signal.
func useDefaultAction(s syscall.Signal) {
	var action [4]uint64
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
}

func processes() []member {
	entries, _ := os.ReadDir("/proc")
	var all []member
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		state, p := readStat("/proc/" + entry.Name())
		// A first thread that has ended shows as a zombie, while the others go on.
		if state == 'Z' {
			threads, _ := os.ReadDir("/proc/" + entry.Name() + "/task")
			for _, thread := range threads {
				if other, _ := readStat("/proc/" + entry.Name() + "/task/" + thread.Name()); other != 'Z' && other != 0 {
					state = other
				}
			}
		}
		if state != 0 && state != 'Z' && state != 'X' {
			p.pid, p.stopped, p.busy = pid, state == 'T' || state == 't', state == 'R' || state == 'D'
			all = append(all, p)
		}
	}
	return all
}

// IsStopped reports whether a signal has stopped the process.
func IsStopped(pid int) bool {
	state, _ := readStat("/proc/" + strconv.Itoa(pid))
	return state == 'T'
}

func readStat(dir string) (state byte, p member) {
	stat, _ := os.ReadFile(dir + "/stat")
	// The name before these fields is the process's to choose, and may hold parentheses.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 3 {
		return 0, p
	}
	p.parent, _ = strconv.Atoi(string(fields[1]))
	p.group, _ = strconv.Atoi(string(fields[2]))
	return fields[0][0], p
}
