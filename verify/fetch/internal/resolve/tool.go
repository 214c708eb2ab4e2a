package resolve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
)

// maxManifest bounds a package.json, a pyproject.toml, or a lock file that a tool wrote.
const maxManifest = 64 << 20

// run runs one of the user's tools in dir, with further variables, and returns its standard output.
func (s *Supplier) run(ctx context.Context, dir string, env []string, program string, args ...string) ([]byte, error) {
	path, err := s.workspace.Look(program, safeenv.Get(s.env, "PATH"))
	if err != nil {
		return nil, err
	}
	return s.runAt(ctx, dir, env, path, args...)
}

// runAt is run for a program that has been found.
func (s *Supplier) runAt(ctx context.Context, dir string, env []string, path string, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, path, args...)
	command.Dir, command.Env = dir, slices.Concat(s.env, []string{"NO_COLOR=1"}, env)
	command.WaitDelay = 2 * time.Second
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		said := stderr.String()
		return nil, classify(&toolError{filepath.Base(path) + ": " + gist(said, err), said}, said)
	}
	if warning := lostFile(stderr.String()); warning != "" {
		return nil, classify(fmt.Errorf("%s could not write a file: %s", filepath.Base(path), warning), warning)
	}
	return out, nil
}

// toolError is a tool's failure. The message is short, and said holds all that the tool wrote.
type toolError struct{ message, said string }

func (e *toolError) Error() string { return e.message }

// saidBy returns all that a failed tool wrote, on one line.
func saidBy(err error) string {
	if failure, ok := errors.AsType[*toolError](err); ok {
		return strings.Join(strings.Fields(failure.said), " ")
	}
	return ""
}

// lostFile returns the warning with which npm, which still succeeds, admits that the system refused a write.
// What it has unpacked is then cut short.
func lostFile(stderr string) string {
	for line := range strings.Lines(stderr) {
		_, warning, _ := strings.Cut(line, "TAR_ENTRY_ERROR ")
		code, _, _ := strings.Cut(warning, ":")
		if slices.Contains([]string{"ENOSPC", "EDQUOT", "EFBIG", "EIO", "EROFS", "EMFILE", "ENFILE", "ENOMEM"}, code) {
			return strings.TrimSpace(warning)
		}
	}
	return ""
}

// classify tells a digest mismatch, a full disk and an unreachable host from other failures, by what the tool said.
func classify(err error, said string) error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(said), phrase) })
	}
	switch {
	case says("eintegrity", "hash mismatch", "checksum mismatch"):
		return fault.New(fault.Verification, "%w", err)
	case says("enospc", "no space left"):
		return fmt.Errorf("no space left on the disk; make room and try again (%w)", err)
	case says("enotfound", "econnrefused", "eai_again", "enetunreach", "etimedout", "enotcached", "dial tcp",
		"could not resolve host",
		"failed to connect", "unable to connect", "connection refused", "dns error", "network was disabled", "disabled by goproxy=off"):
		return fmt.Errorf("%w (%w)", ErrOffline, err)
	}
	return err
}

// gist keeps the first lines of a tool's complaint.
func gist(stderr string, fallback error) string {
	const maxLines, maxLength = 4, 600
	var lines []string
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(line, "npm error"), "npm ERR!"))
		noise := slices.ContainsFunc([]string{"npm warn", "npm WARN", "A complete log", "go: downloading", "Using ",
			"Resolved ", "at ", "syscall ", "errno "},
			func(prefix string) bool { return strings.HasPrefix(line, prefix) })
		if line != "" && !noise && len(lines) < maxLines {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return fallback.Error()
	}
	text := strings.Join(lines, "; ")
	return strings.ToValidUTF8(text[:min(len(text), maxLength)], "")
}

// readWithin reads a file of a package, following no link out of dir.
func readWithin(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Stat(name); err == nil && (!info.Mode().IsRegular() || info.Size() > maxManifest) {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", name, maxManifest>>20)
	}
	return root.ReadFile(name)
}

// scrubbed returns a supplier whose tools get only the basic variables.
func (s *Supplier) scrubbed() *Supplier {
	return &Supplier{workspace: s.workspace, env: safeenv.Scrub(s.env, []string{"PATH", "Path"})}
}
