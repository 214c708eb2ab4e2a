package seal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/watch/internal/process"
)

// request is what Start sends to Init. Arguments travel as bytes, since JSON would alter invalid UTF-8.
type request struct {
	View      []byte
	Absent    []string
	Path      []byte
	Argv, Env [][]byte
	Ignored   []syscall.Signal
}

type reply struct {
	Error string
	Code  fault.Code
}

func toBytes(words []string) (out [][]byte) {
	for _, word := range words {
		out = append(out, []byte(word))
	}
	return out
}

func toStrings(words [][]byte) (out []string) {
	for _, word := range words {
		out = append(out, string(word))
	}
	return out
}

// Init is the first process inside a seal. If judge accepts the plan's View, it starts the program, and
// returns the program's exit status.
func Init(descriptor string, judge func(view []byte) error) (int, error) {
	fd, err := strconv.Atoi(descriptor)
	if err != nil || os.Getpid() != 1 {
		return 0, fault.New(fault.Usage, "%s is only for the gate's own use; see `trust run --help`", isolation.InitCommand)
	}
	unix.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "seal")
	var order request
	if err := json.NewDecoder(socket).Decode(&order); err != nil {
		return 0, err
	}
	pid, failure := start(order, judge)
	var answer reply
	if failure != nil {
		answer = reply{failure.Error(), fault.CodeOf(failure)}
	}
	if err := errors.Join(json.NewEncoder(socket).Encode(answer), socket.Close()); err != nil || failure != nil {
		return 1, err
	}
	for {
		var status unix.WaitStatus
		child, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case child != pid:
		case !status.Stopped():
			return process.ExitCode(status), nil
		case status.StopSignal() == unix.SIGSTOP || status.StopSignal() == unix.SIGTSTP:
			// A program that handles Ctrl-Z may stop only itself, and the gate must see that through bubblewrap.
			// If it was the gate that stopped it, we are stopped too during this sleep, and wake with it.
			if time.Sleep(50 * time.Millisecond); process.IsStopped(pid) {
				_ = unix.Kill(0, unix.SIGTSTP)
			}
		}
	}
}

func start(order request, judge func([]byte) error) (int, error) {
	for _, path := range order.Absent {
		if !isBlank(path) {
			return 0, fault.New(fault.Changed, "%s changed while it was being hidden, so nothing was started; try again", path)
		}
	}
	if err := judge(order.View); err != nil {
		return 0, err
	}
	// We inherit these as ignored. With a handler here, the program gets their usual action.
	for _, s := range process.Relayed() {
		if slices.Contains(order.Ignored, s.(syscall.Signal)) {
			signal.Ignore(s)
		} else {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	attributes := &syscall.ProcAttr{Env: toStrings(order.Env), Files: []uintptr{0, 1, 2}}
	pid, err := syscall.ForkExec(string(order.Path), toStrings(order.Argv), attributes)
	if err != nil {
		return 0, fmt.Errorf("cannot start %s: %w", order.Path, err)
	}
	return pid, nil
}

// isBlank reports whether path is absent, an empty folder or a stand-in.
func isBlank(path string) bool {
	real, err := os.Stat(path)
	if err != nil {
		return errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
	}
	if real.IsDir() {
		entries, err := os.ReadDir(path)
		return err == nil && len(entries) == 0
	}
	data, err := statefile.Read(path, 1<<10)
	return err == nil && slices.ContainsFunc([]string{"", ".json", ".mcp.json"}, func(name string) bool { return bytes.Equal(data, standIn(name)) })
}
