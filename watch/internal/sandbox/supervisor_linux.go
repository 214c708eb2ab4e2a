//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/trustgate/trustgate/internal/hostport"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/watch/internal/proxy"
)

const (
	// proxyAddress is where a confined program is told that the proxy is. Nothing listens there: a connection to
	// it is handed in, so no other process can use the proxy.
	proxyAddress = "127.77.0.1:3128"
	// maxWaiting bounds the calls that are answered at one time, and maxProxied the open connections to the proxy.
	maxWaiting = 256
	maxProxied = 1024
)

// call is the kernel's struct seccomp_notif.
type call struct {
	id     uint64
	pid, _ uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// supervisor answers the calls that the filter passes up.
//
// A program can rewrite its memory after we have read it. So a call that takes a pointer never goes on in the
// program: it is refused, or carried out here on what was read.
type supervisor struct {
	listener, keeper int
	policy           Policy
	proxy            proxy.Proxy
	proxied          chan struct{}
}

// supervise takes the listener from line, and answers until the last confined process has gone or ctx ends. If it
// fails, the calls in question fail too.
func supervise(ctx context.Context, line int, policy Policy) {
	text, control := make([]byte, 16), make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := unix.Recvmsg(line, text, control, unix.MSG_CMSG_CLOEXEC)
	messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(messages) != 1 {
		return
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 1 {
		return
	}
	s := &supervisor{listener: fds[0], policy: policy, proxied: make(chan struct{}, maxProxied)}
	s.proxy = proxy.Proxy{Hosts: policy.Hosts, Upstream: policy.Upstream, Refused: policy.Refused}
	s.keeper, _ = strconv.Atoi(string(text[:n]))
	defer unix.Close(s.listener)
	var answering sync.WaitGroup
	defer answering.Wait()
	for slots := make(chan struct{}, maxWaiting); ctx.Err() == nil; {
		ready := []unix.PollFd{{Fd: int32(s.listener), Events: unix.POLLIN}, {Fd: int32(line)}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var c call
		if ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c) != nil {
			continue // its thread was interrupted
		}
		slots <- struct{}{}
		answering.Go(func() {
			s.answer(ctx, &c)
			<-slots
		})
	}
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

func (s *supervisor) answer(ctx context.Context, c *call) {
	// This is the kernel's struct seccomp_notif_resp.
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: c.id}
	var err error
	switch c.number {
	case unix.SYS_SOCKET:
		s.policy.Refused(hostport.Pattern{}, hostport.Pattern{})
		err = unix.EACCES
	case unix.SYS_CONNECT:
		err = s.connect(ctx, c)
	case sysChmod, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIMENSAT:
		err = s.changeFile(c)
	case unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO:
		if err = s.checkSignal(int(int32(c.args[0]))); err == nil {
			response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
	default:
		err = unix.ENOSYS
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		response.errno = -int32(errno)
	} else if errors.Is(err, context.DeadlineExceeded) {
		response.errno = -int32(unix.ETIMEDOUT)
	} else if err != nil {
		response.errno = -int32(unix.EACCES)
	}
	_ = ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &response)
}

// read copies up to size bytes of the calling process's memory.
func (s *supervisor) read(c *call, address uint64, size int) ([]byte, error) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", c.pid))
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	// If the call is still waiting, the process ID has not passed to another.
	if err := ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, _ := memory.ReadAt(data, int64(address))
	return data[:n], nil
}

// checkSignal allows a signal to a confined process or its group. The groups of a session hold no others.
func (s *supervisor) checkSignal(target int) error {
	if target == 0 {
		return nil
	}
	pid := parentOf(max(target, -target))
	if pid == 0 && target != -1 {
		return unix.ESRCH
	}
	for ; pid > 0 && target != -1; pid = parentOf(pid) {
		if pid == s.keeper {
			return nil
		}
	}
	return unix.EPERM
}

// connect makes a connection, and puts it in the place of the program's socket.
func (s *supervisor) connect(ctx context.Context, c *call) error {
	raw, err := s.read(c, c.args[1], int(min(uint32(c.args[2]), unix.SizeofSockaddrInet6)))
	if err != nil {
		return err
	}
	var addr netip.Addr
	switch {
	case len(raw) >= 8 && binary.NativeEndian.Uint16(raw) == unix.AF_INET:
		addr = netip.AddrFrom4([4]byte(raw[4:8]))
	case len(raw) >= 24 && binary.NativeEndian.Uint16(raw) == unix.AF_INET6:
		addr = netip.AddrFrom16([16]byte(raw[8:24])).Unmap()
	default:
		return unix.EACCES
	}
	var conn net.Conn
	if address := netip.AddrPortFrom(addr, binary.BigEndian.Uint16(raw[2:])); address.String() == proxyAddress {
		conn, err = s.joinProxy(ctx)
	} else {
		conn, err = s.proxy.Dial(ctx, address)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	return s.handIn(c, conn.(*net.TCPConn))
}

// joinProxy returns a connection whose other end the proxy serves. It is TCP because clients set TCP's options on it.
func (s *supervisor) joinProxy(ctx context.Context) (net.Conn, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	client, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	for {
		served, err := listener.Accept()
		if err != nil {
			return nil, errors.Join(err, client.Close())
		}
		if served.RemoteAddr().String() != client.LocalAddr().String() {
			_ = served.Close() // another process got there first
			continue
		}
		select {
		case s.proxied <- struct{}{}:
		default:
			return nil, errors.Join(unix.ECONNREFUSED, client.Close(), served.Close())
		}
		go func() {
			s.proxy.Serve(ctx, served)
			<-s.proxied
		}()
		return client, nil
	}
}

func (s *supervisor) handIn(c *call, conn *net.TCPConn) error {
	fd := uint32(c.args[0])
	info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", c.pid, fd))
	_, rest, _ := strings.Cut(string(info), "flags:")
	var flags uint32
	if _, bad := fmt.Sscanf(rest, "%o", &flags); err != nil || bad != nil {
		return unix.EBADF
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	control := raw.Control(func(ours uintptr) {
		// This is the kernel's struct seccomp_notif_addfd.
		swap := struct {
			id                                 uint64
			flags, source, target, targetFlags uint32
		}{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(ours), fd, flags & unix.O_CLOEXEC}
		err = errors.Join(unix.SetNonblock(int(ours), flags&unix.O_NONBLOCK != 0), ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &swap))
	})
	return errors.Join(control, err)
}

// changeFile sets the mode or times of a file that the program may write.
func (s *supervisor) changeFile(c *call) error {
	dir, path, value, flags := c.args[0], c.args[1], c.args[2], c.args[3]
	switch c.number {
	case sysChmod:
		dir, path, value, flags = 1<<32+unix.AT_FDCWD, c.args[0], c.args[1], 0
	case unix.SYS_FCHMOD:
		path, value, flags = 0, c.args[1], 0
	case unix.SYS_FCHMODAT:
		flags = 0
	}
	fd, err := s.open(c, int32(dir), path, flags)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// The check and the change are both on the file that is open, so a swapped link gains nothing.
	place, err := os.Readlink(ownFile(fd))
	if err != nil || !slices.ContainsFunc(s.policy.Write, func(writable string) bool { return userdir.Within(writable, place) }) {
		return unix.EACCES
	}
	if c.number != unix.SYS_UTIMENSAT {
		return unix.Chmod(ownFile(fd), uint32(value)&0o1777)
	}
	var times []unix.Timespec
	if value != 0 {
		times = make([]unix.Timespec, 2)
		raw, err := s.read(c, value, binary.Size(times))
		if _, short := binary.Decode(raw, binary.NativeEndian, times); err != nil || short != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, ownFile(fd), times, 0)
}

// open finds a file as the program would: from its folder dir, by the path at an address in its memory.
func (s *supervisor) open(c *call, dir int32, address, flags uint64) (int, error) {
	var name []byte
	if address != 0 {
		raw, err := s.read(c, address, unix.PathMax)
		var ends bool
		if name, _, ends = bytes.Cut(raw, []byte{0}); err != nil || !ends {
			return 0, unix.EFAULT
		}
		if len(name) == 0 && flags&unix.AT_EMPTY_PATH == 0 {
			return 0, unix.ENOENT
		}
	}
	process, path, how := fmt.Sprintf("/proc/%d/", c.pid), string(name), unix.O_PATH|unix.O_CLOEXEC
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 && path != "" {
		how |= unix.O_NOFOLLOW
	}
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		path = process + rest
	} else if !strings.HasPrefix(path, "/") && dir == unix.AT_FDCWD {
		path = strings.TrimSuffix(process+"cwd/"+path, "/")
	} else if !strings.HasPrefix(path, "/") {
		path = strings.TrimSuffix(fmt.Sprintf("%sfd/%d/%s", process, dir, path), "/")
	}
	return unix.Open(path, how, 0)
}
