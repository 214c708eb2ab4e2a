package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/trustgate/trustgate/cmd/internal/hook"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
)

const (
	hookName = "trustgate"
	// hookTimeout is the agent's limit in seconds. Most agents go on when it passes, so the hook gives up first.
	hookTimeout = 30
	ownTimeout  = 25 * time.Second
)

// Setup is what hooks and shims are written from.
type Setup struct {
	Dirs userdir.Dirs
	// Program is the absolute path of trust.
	Program string
	Getenv  func(string) string
	// System means that the install is for every user of the machine.
	System bool
}

// Current returns the setup of this process.
func Current(ctx context.Context) (Setup, error) {
	if runtime.GOOS == "windows" {
		return Setup{}, fault.New(fault.Usage, "shims and hooks need a POSIX shell; on Windows, run `trust check` before you start an agent")
	}
	dirs, err := userdir.Current()
	if err != nil {
		return Setup{}, err
	}
	program, err := os.Executable()
	if err != nil {
		return Setup{}, fmt.Errorf("cannot find the path of this program: %w", err)
	}
	s := Setup{Dirs: dirs, Program: program, Getenv: os.Getenv}
	// A package manager's link on PATH outlives the versioned file behind it.
	if links := s.onPath("trust"); len(links) > 0 && sameFile(links[0], program) {
		s.Program = links[0]
	}
	for _, path := range []string{s.Program, dirs.Home, dirs.ConfigHome, dirs.StateHome, dirs.DataHome} {
		if strings.ContainsFunc(path, unicode.IsControl) || !utf8.ValidString(path) {
			return Setup{}, fault.New(fault.Usage, "the path %q has characters that a config file cannot hold; rename it", path)
		}
	}
	return s, nil
}

// managedFlag marks a hook that serves every user, and so cannot name one user's folders.
const managedFlag = "--managed"

func (s Setup) hookArgs(agent string) []string {
	if s.System {
		return []string{"hook", agent, managedFlag, "--timeout", ownTimeout.String()}
	}
	return hook.Args(agent, s.Dirs, s.Getenv, ownTimeout)
}

// hookLine is the hook as a shell line. It blocks even when trust is missing or killed.
func (s Setup) hookLine(agent string) string {
	return safetext.Command(append([]string{s.Program}, s.hookArgs(agent)...)...) + " || exit 2"
}

// isOurCommand recognises a hook that any version wrote, and not one that the user wrote by hand.
func isOurCommand(command, agent string) bool {
	return strings.Contains(command, " hook "+agent+" --home ") || strings.Contains(command, " hook "+agent+" "+managedFlag+" ")
}

// path returns a variable that holds an absolute path. A relative one would follow the current folder.
func (s Setup) path(variable string) string {
	if value := s.Getenv(variable); filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return ""
}

// onPath returns every program of that name on PATH, in order.
func (s Setup) onPath(name string) []string {
	var found []string
	for _, dir := range filepath.SplitList(s.Getenv("PATH")) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(dir) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			found = append(found, path)
		}
	}
	return found
}

// realProgram returns the first program of that name on PATH that is not our shim.
func (s Setup) realProgram(name string) string {
	found := slices.DeleteFunc(s.onPath(name), func(path string) bool {
		return sameFile(path, filepath.Join(s.ShimFolder(), name)) || sameFile(path, filepath.Join(s.system().ShimFolder(), name))
	})
	if len(found) == 0 {
		return ""
	}
	return found[0]
}

// ShimsOnPath reports whether PATH has the shim folder at all.
func (s Setup) ShimsOnPath() bool {
	return slices.ContainsFunc(filepath.SplitList(s.Getenv("PATH")), func(dir string) bool { return sameFile(dir, s.ShimFolder()) })
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
