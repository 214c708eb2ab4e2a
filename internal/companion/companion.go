// Package companion finds and runs trust-supply, which does all that needs the network.
//
// It is taken from the folder of the running program and never from PATH, which a repository can influence.
package companion

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/cli"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/userdir"
)

const reinstall = "install both commands with `go install github.com/trustgate/trustgate/cmd/...@latest`"

// Self returns the path of the running program, with links resolved.
func Self() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(self)
}

// Find returns the path of a companion whose version matches this program's.
func Find(ctx context.Context) (string, error) {
	self, err := Self()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "trust-supply")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("this needs trust-supply beside %s; %s", self, reinstall)
	}
	out, err := exec.CommandContext(ctx, path, "version").Output()
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w; %s", path, err, reinstall)
	}
	if version := strings.TrimSpace(string(out)); version != cli.Version() {
		return "", fmt.Errorf("%s is version %q, and trust is %q; %s", path, version, cli.Version(), reinstall)
	}
	return path, nil
}

// Environment returns env with the variables that make the companion use these folders.
func Environment(dirs userdir.Dirs, env []string) []string {
	return append(slices.Clip(env), "HOME="+dirs.Home,
		"XDG_CONFIG_HOME="+dirs.ConfigHome, "XDG_STATE_HOME="+dirs.StateHome, "XDG_DATA_HOME="+dirs.DataHome)
}

// Command prepares the companion with these arguments. A nil env means this process's environment.
func Command(ctx context.Context, env []string, args ...string) (*exec.Cmd, error) {
	path, err := Find(ctx)
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, path, args...)
	command.Env = env
	// An interrupt lets it stop its own children and remove what is half done.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.WaitDelay = 5 * time.Second
	return command, nil
}

// Run hands this process's standard streams to the companion. A failure that the companion has
// reported itself comes back as a cli.Exit.
func Run(ctx context.Context, args ...string) error {
	command, err := Command(ctx, nil, args...)
	if err != nil {
		return err
	}
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return cli.Exit(exit.ExitCode())
	}
	return err
}

// Call runs `trust-supply NAME --json` with request on its standard input, and decodes its answer into
// response. Its standard error goes to progress. An error that it reports keeps its code.
func Call(ctx context.Context, env []string, name string, request, response any, progress io.Writer) error {
	input, err := json.Marshal(request)
	if err != nil {
		return err
	}
	command, err := Command(ctx, env, name, "--json")
	if err != nil {
		return err
	}
	command.Stdin, command.Stderr = bytes.NewReader(input), progress
	out, err := command.Output()
	if err == nil {
		return json.Unmarshal(out, response)
	}
	var failure struct {
		Error struct {
			Code    fault.Code
			Message string
		}
	}
	if json.Unmarshal(out, &failure) == nil && failure.Error.Message != "" {
		return fault.New(failure.Error.Code, "%s", failure.Error.Message)
	}
	return fmt.Errorf("trust-supply %s failed: %w", name, err)
}
