package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
)

// Replace runs the program in our place and returns its exit status.
func Replace(path string, argv, env []string) (int, error) {
	// The console sends Ctrl-C to the program as well.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	command := exec.Command(path, argv[1:]...)
	command.Env, command.Stdin, command.Stdout, command.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	err := command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 0, fmt.Errorf("cannot start %s: %w", path, err)
	}
	return 0, nil
}
