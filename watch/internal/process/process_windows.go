package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"golang.org/x/sys/windows"
	"golang.org/x/term"
)

// Run runs a program in the folder dir, and returns its exit status.
func Run(path string, argv, env []string, dir string) (int, error) {
	// The console sends Ctrl-C to the program as well.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	command := exec.Command(path, argv[1:]...)
	command.Env, command.Stdin, command.Stdout, command.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	command.Dir = dir
	err := command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 0, fmt.Errorf("cannot start %s: %w", path, err)
	}
	return 0, nil
}

// Terminal is the console.
type Terminal struct{}

// OpenTerminal returns the console if standard input and standard error are on it, and nil otherwise.
func OpenTerminal() *Terminal {
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) {
		return &Terminal{}
	}
	return nil
}

// CanAsk reports whether someone is there to answer.
func (t *Terminal) CanAsk() bool { return t != nil }

// DropInput discards what has been typed and not yet read.
func (*Terminal) DropInput() { _ = windows.FlushConsoleInputBuffer(windows.Handle(os.Stdin.Fd())) }

func (*Terminal) Read(p []byte) (int, error)  { return os.Stdin.Read(p) }
func (*Terminal) Write(p []byte) (int, error) { return os.Stderr.Write(p) }
