//go:build linux || darwin

package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Job is a program and everything that it starts. Its methods are for one goroutine.
type Job struct {
	// Signals delivers what this process receives. Pass each one to Handle.
	Signals chan os.Signal

	pid      int
	terminal *Terminal
	// wantsTerminal is set once the program should be in the foreground whenever we could be.
	wantsTerminal bool
	// frozen lists the processes that Pause stopped, parents first.
	frozen []int
	// endRedraw gives the terminal its size back, if Redraw has not yet done so.
	endRedraw func()
	exited    bool
	status    unix.WaitStatus
}

// State is what a signal left the job in.
type State int

// The states.
const (
	Running State = iota
	// Suspended means that the user pressed Ctrl-Z. Call Suspend.
	Suspended
	Exited
)

// Relayed lists the signals that are passed on to the program.
func Relayed() []os.Signal {
	return []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2}
}

// IgnoredSignals lists those of Relayed that this process was started deaf to, as by nohup.
func IgnoredSignals() (ignored []syscall.Signal) {
	for _, s := range Relayed() {
		if signal.Ignored(s) {
			ignored = append(ignored, s.(syscall.Signal))
		}
	}
	return ignored
}

// Start runs a program in a process group of its own, with our standard streams. The terminal may be nil.
func Start(path string, argv, env []string, terminal *Terminal) (*Job, error) {
	// The signal that ends the program if we are killed is tied to the thread that started it.
	runtime.LockOSThread()
	adoptOrphans()
	j := &Job{Signals: make(chan os.Signal, 16), terminal: terminal, endRedraw: func() {}}
	notifyUnlessIgnored(j.Signals, append(Relayed(), unix.SIGTSTP, unix.SIGWINCH, unix.SIGCHLD, unix.SIGCONT)...)
	attributes := &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(attributes)
	// In a pipeline the terminal stays with our neighbours, such as a pager, until the program asks for it.
	j.wantsTerminal = terminal != nil && isTerminal(os.Stdin) && isTerminal(os.Stdout)
	if j.wantsTerminal && terminal.Foreground() {
		attributes.Foreground, attributes.Ctty = true, terminal.fd
	}
	var err error
	j.pid, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}, Sys: attributes})
	// From now on we write to the terminal, and take it back, from the background.
	signal.Ignore(unix.SIGTTOU)
	if err != nil {
		if attributes.Foreground {
			terminal.give(unix.Getpgrp())
		}
		signal.Stop(j.Signals)
		return nil, fmt.Errorf("cannot start %s: %w", path, err)
	}
	return j, nil
}

// notifyUnlessIgnored leaves a signal that nohup or a shell set to be ignored that way, so that the program inherits it.
func notifyUnlessIgnored(c chan os.Signal, signals ...os.Signal) {
	for _, s := range signals {
		if !signal.Ignored(s) {
			signal.Notify(c, s)
		}
	}
}

// HasScreen reports whether the program may be drawing on the terminal, where a message would be lost.
func (j *Job) HasScreen() bool { return j.wantsTerminal }

// Handle passes on a signal from Signals, or finds out what became of the program.
func (j *Job) Handle(received os.Signal) State {
	switch received {
	case unix.SIGCHLD:
	case unix.SIGCONT:
		// A shell's fg, after bg.
		j.handOver()
	default:
		_ = unix.Kill(-j.pid, received.(syscall.Signal))
	}
	stop := j.reap()
	switch {
	case j.exited:
		return Exited
	case stop == 0:
		return Running
	case stop == unix.SIGTTIN || stop == unix.SIGTTOU:
		j.wantsTerminal = true
		if j.handOver() {
			_ = unix.Kill(-j.pid, unix.SIGCONT)
			return Running
		}
	case j.terminal == nil || !j.wantsTerminal && stop != unix.SIGTSTP:
		// This was no Ctrl-Z, so whoever stopped the program will continue it.
		return Running
	}
	return Suspended
}

// reap collects the program and any orphans, and returns the signal that has stopped the program.
func (j *Job) reap() (stop syscall.Signal) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case pid <= 0:
			return stop
		case pid != j.pid:
		case status.Exited() || status.Signaled():
			j.exited, j.status = true, status
		default:
			// Not StopSignal: on BSD systems it takes SIGSTOP for a continued process.
			stop = syscall.Signal(status >> 8 & 0xff)
		}
	}
}

// handOver puts the program in the foreground if it should be and we are.
func (j *Job) handOver() bool {
	if j.terminal == nil || !j.wantsTerminal {
		return false
	}
	if j.terminal.Foreground() {
		j.terminal.give(j.pid)
	}
	return j.terminal.owner() == j.pid
}

// takeBack returns the terminal to our own group, if the program or one of its groups has it.
func (j *Job) takeBack() bool {
	if j.terminal == nil {
		return false
	}
	owner := j.terminal.owner()
	ours := owner == j.pid || owner > 0 && errors.Is(unix.Kill(-owner, 0), unix.ESRCH)
	if !ours && owner != unix.Getpgrp() {
		for _, p := range family(j.pid) {
			ours = ours || p.group == owner
		}
	}
	if ours {
		j.terminal.give(unix.Getpgrp())
	}
	return ours
}

// Pause stops the program and all its descendants. It returns the processes that would not stop, such as
// those that run as another user.
func (j *Job) Pause() (running []int) {
	deadline := time.Now().Add(2 * time.Second)
	signalled := map[int]bool{}
	for {
		running = running[:0]
		for _, p := range family(j.pid) {
			if p.stopped {
				continue
			}
			running = append(running, p.pid)
			if unix.Kill(p.pid, unix.SIGSTOP) == nil && !signalled[p.pid] {
				signalled[p.pid] = true
				j.frozen = append(j.frozen, p.pid)
			}
		}
		// Only a pass in which nothing ran shows that nothing new can have been started.
		if len(running) == 0 || time.Now().After(deadline) {
			return running
		}
		time.Sleep(time.Millisecond)
	}
}

// Resume undoes Pause and Suspend.
func (j *Job) Resume() {
	j.handOver()
	apart := map[int]bool{}
	for _, p := range family(j.pid) {
		apart[p.pid] = p.group != j.pid
	}
	// Children go first and the program's own group all at once, so that no parent sees a child stopped.
	for i := len(j.frozen) - 1; i >= 0; i-- {
		if apart[j.frozen[i]] {
			_ = unix.Kill(j.frozen[i], unix.SIGCONT)
		}
	}
	j.frozen = nil
	_ = unix.Kill(-j.pid, unix.SIGCONT)
	// The program may have been killed while nobody was passing signals to Handle.
	select {
	case j.Signals <- unix.SIGCHLD:
	default:
	}
}

// Suspend stops this process too, so that the shell sees a stopped job, and returns once it is continued.
// Nothing is watching in between, so the program's descendants are paused, and stay so until Resume.
// With dropInput, nothing that the program typed into its own terminal reaches the shell.
func (j *Job) Suspend(dropInput bool) {
	j.endRedraw()
	// Let a program behind a wrapper finish putting the terminal back.
	time.Sleep(150 * time.Millisecond)
	j.Pause()
	if j.takeBack(); dropInput {
		j.terminal.DropInput()
	}
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	signal.Ignore(unix.SIGTSTP)
	useDefaultAction(unix.SIGTSTP)
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(300 * time.Millisecond):
		// The system drops the signal when no shell is there to continue us.
	}
	signal.Notify(j.Signals, unix.SIGTSTP)
}

// End kills the program and all its descendants. They get no last word, since a handler would run with
// the config that was refused.
func (j *Job) End() {
	j.Pause()
	j.takeBack()
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		members := family(j.pid)
		for _, p := range members {
			_ = unix.Kill(p.pid, unix.SIGKILL)
		}
		if j.reap(); j.exited && len(members) == 0 {
			break
		}
	}
}

// Close leaves the terminal usable after the program has gone, and returns its exit status as a shell
// would report it.
func (j *Job) Close() int {
	signal.Stop(j.Signals)
	j.endRedraw()
	j.takeBack()
	if j.terminal != nil && j.wantsTerminal && j.terminal.Foreground() {
		j.terminal.recover()
	}
	return ExitCode(j.status)
}

// ExitCode is a program's exit status, or 128 plus the signal that ended it.
func ExitCode(status unix.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Run runs a program in the folder dir, in our own process group, and returns its exit status.
func Run(path string, argv, env []string, dir string) (int, error) {
	command := &exec.Cmd{Path: path, Args: argv, Env: env, Dir: dir, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	signals := make(chan os.Signal, 16)
	notifyUnlessIgnored(signals, Relayed()...)
	defer signal.Stop(signals)
	if err := command.Start(); err != nil {
		return 0, fmt.Errorf("cannot start %s: %w", path, err)
	}
	done := make(chan error, 1)
	go func() { done <- command.Wait() }()
	for {
		select {
		case received := <-signals:
			_ = command.Process.Signal(received)
		case err := <-done:
			if command.ProcessState == nil {
				return 0, err
			}
			return ExitCode(unix.WaitStatus(command.ProcessState.Sys().(syscall.WaitStatus))), nil
		}
	}
}
