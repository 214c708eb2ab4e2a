//go:build amd64 || arm64

package sandbox

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/trustgate/trustgate/internal/isolation"
)

func seccomp[T any](operation, flags uintptr, argument *T) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, operation, flags, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

// code is a piece of a filter. One that does not end in a verdict goes on to the next.
type code []unix.SockFilter

func verdict(action uint32) code { return code{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func fail(errno unix.Errno) code { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// The places of a call's number, architecture and arguments in what a filter reads.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

func load(offset uint32) code {
	return code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// arg loads the low half of an argument, which is all that the kernel reads of an int.
func arg(i uint32) code { return load(argsOffset + 8*i) }

func bitsOf(i, mask uint32) code {
	return append(arg(i), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask})
}

// on runs then, which must end in a verdict, if the value last loaded is one of values.
func on(then code, values ...uint32) (c code) {
	for _, value := range values {
		c = append(append(c, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: uint8(len(then))}), then...)
	}
	return c
}

func join(pieces ...code) code { return slices.Concat(pieces...) }

// filter returns the seccomp program for the process pid. A call that it does not list fails as if the kernel
// lacked it, which programs are built to survive.
func filter(o order, pid int) code {
	allow, ask, deny := verdict(unix.SECCOMP_RET_ALLOW), verdict(unix.SECCOMP_RET_USER_NOTIF), fail(unix.EPERM)
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	itself := func(i uint32) code { return join(arg(i), on(allow, 0, uint32(pid)), deny) }

	// Where Landlock does not limit signals, the caller checks their targets, and files may send none.
	signals, fileSignals := allow, code{}
	if !o.HasScoping {
		signals, fileSignals = join(arg(0), on(allow, uint32(pid)), ask), on(deny, unix.F_SETOWN, unix.F_SETOWN_EX)
	}
	c := join(
		load(archOffset), code{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: auditArch, Jt: 1}}, fail(unix.ENOSYS),
		load(numberOffset),
		on(allow, slices.Concat(harmlessCalls, olderHarmlessCalls)...),
		networkFilter(o.AnyHost),
		on(signals, unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO),
		on(join(arg(1), fileSignals, on(deny, unix.F_SETLEASE), allow), unix.SYS_FCNTL),

		// Landlock does not see changes to a file's mode, times or owner.
		on(ask, sysChmod, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIMENSAT),
		on(deny, append([]uint32{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}, olderOwnerCalls...)...),
		on(fail(unix.EOPNOTSUPP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR),
		on(join(arg(1), on(allow, harmlessIoctls...), fail(unix.ENOTTY)), unix.SYS_IOCTL),

		on(join(bitsOf(0, namespaces), on(allow, 0), deny), unix.SYS_CLONE),
		on(itself(0), unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM),
		on(join(arg(0), on(itself(1), unix.PRIO_PROCESS), deny), unix.SYS_SETPRIORITY),
		// A listener of its own could let through what ours is asked about.
		on(join(bitsOf(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER), on(allow, 0), deny), unix.SYS_SECCOMP),
		on(join(arg(0), on(fail(isolation.SandboxAnswer), isolation.SandboxQuestion), allow), unix.SYS_PRCTL),
	)
	if o.HasScoping {
		c = join(c, on(allow, unix.SYS_PIDFD_SEND_SIGNAL))
	}
	return join(c, fail(unix.ENOSYS))
}

// These four have the same numbers on both architectures, and no names in package unix.
const fionbio, fionread, fionclex, fioclex = 0x5421, 0x541b, 0x5450, 0x5451

// harmlessIoctls leave out typing into a terminal, and all that a file system lets an open file do.
var harmlessIoctls = []uint32{
	fionbio, fionread, fionclex, fioclex, unix.TCGETS, unix.TCGETS2, unix.TIOCGWINSZ, unix.TIOCGPGRP, unix.TIOCOUTQ,
	unix.FICLONE, unix.SIOCGIFINDEX, unix.SIOCGIFNAME,
}

// networkFilter never lets a program make a socket that could reach a unix address.
func networkFilter(anyHost bool) code {
	allow, ask, deny := verdict(unix.SECCOMP_RET_ALLOW), verdict(unix.SECCOMP_RET_USER_NOTIF), fail(unix.EACCES)
	const typeBits = 0xf
	// A datagram pair could send to any address. These kinds stay joined to each other.
	pair := join(arg(0), on(join(bitsOf(1, typeBits), on(allow, unix.SOCK_STREAM, unix.SOCK_SEQPACKET), deny), unix.AF_UNIX), deny)
	if anyHost {
		interfaces := join(arg(2), on(allow, unix.NETLINK_ROUTE), deny)
		return join(
			on(pair, unix.SYS_SOCKETPAIR),
			on(join(arg(0), on(allow, unix.AF_INET, unix.AF_INET6), on(interfaces, unix.AF_NETLINK), deny), unix.SYS_SOCKET),
			on(allow, unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG),
		)
	}
	// Multipath TCP and the like pass Landlock's rules. A resolver's UDP socket is refused too, but by the caller,
	// which can say so. It differs from the ones that only sort addresses in that it does not block.
	plainTCP := join(arg(2), on(allow, 0, unix.IPPROTO_TCP), deny)
	internet := join(
		bitsOf(1, typeBits), on(plainTCP, unix.SOCK_STREAM),
		bitsOf(1, typeBits|unix.SOCK_NONBLOCK), on(ask, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK), deny,
	)
	// Fast Open connects without a call to connect.
	sends := func(flags uint32) code { return join(bitsOf(flags, unix.MSG_FASTOPEN), on(allow, 0), deny) }
	return join(
		on(pair, unix.SYS_SOCKETPAIR),
		on(join(arg(0), on(internet, unix.AF_INET, unix.AF_INET6), deny), unix.SYS_SOCKET),
		on(ask, unix.SYS_CONNECT),
		on(deny, unix.SYS_BIND, unix.SYS_LISTEN),
		on(sends(3), unix.SYS_SENDTO, unix.SYS_SENDMMSG),
		on(sends(2), unix.SYS_SENDMSG),
	)
}
