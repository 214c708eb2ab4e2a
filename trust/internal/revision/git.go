// Package revision reads a commit's files as a clean checkout would hold them, without making one.
//
// Objects come from one `git cat-file --batch` as they are asked for, and stay in memory. Nothing is
// written, so no name in a tree can lead anywhere. That command applies no filter, textconv or export
// attribute and runs no hook. What else a repository could set is switched off in [repository.command].
package revision

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/statefile"
)

// patience bounds each answer from git, which a named pipe in its folder would hold up for ever.
const patience = 30 * time.Second

// ErrMissing means that the repository does not hold what was asked for.
var ErrMissing = errors.New("is not in this clone")

type tooLarge int64

func (limit tooLarge) Error() string {
	return "is larger than the limit of " + statefile.Size(int64(limit))
}

// repository is one git folder with its checkout. It is for one goroutine at a time.
type repository struct {
	ctx          context.Context
	workspace    safeenv.Workspace
	gitDir, root string

	batch    *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
	stderr   bytes.Buffer
	settings func() map[string]string
}

func newRepository(ctx context.Context, workspace safeenv.Workspace, gitDir, root string) *repository {
	r := &repository{ctx: ctx, workspace: workspace, gitDir: gitDir, root: root}
	r.settings = sync.OnceValue(r.readSettings)
	return r
}

// command prepares the user's own git, with no way for the repository to run or redirect anything.
func (r *repository) command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	git, err := r.workspace.Look("git", os.Getenv("PATH"))
	if err != nil {
		return nil, err
	}
	fixed := []string{"--no-pager", "--no-replace-objects", "--git-dir=" + r.gitDir, "--work-tree=" + r.root}
	// Older versions let core.useReplaceRefs outrank the flag. A commit graph can name other parents and trees.
	for _, setting := range []string{"core.fsmonitor=", "core.hooksPath=" + os.DevNull, "core.useReplaceRefs=false", "core.commitGraph=false"} {
		fixed = append(fixed, "-c", setting)
	}
	command := exec.CommandContext(ctx, git, append(fixed, args...)...)
	command.Dir, command.WaitDelay = r.root, time.Second
	// These say where the user's own config is, which chose the checkout's line ends.
	own := []string{"PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}
	// Versions without GIT_NO_LAZY_FETCH start a fetch, which then has no transport that it may use.
	command.Env = append(safeenv.Scrub(r.workspace.ToolEnvironment(os.Environ()), own),
		"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_GRAFT_FILE="+os.DevNull, "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
	return command, nil
}

// output returns what a query prints, or nothing if it fails.
func (r *repository) output(args ...string) string {
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	command, err := r.command(ctx, args...)
	if err != nil {
		return ""
	}
	out, err := command.Output()
	if err != nil {
		return ""
	}
	return string(out)
}

// readSettings returns the settings that shape a checkout, with booleans as "true" or "false".
func (r *repository) readSettings() map[string]string {
	settings := map[string]string{}
	for entry := range strings.SplitSeq(r.output("config", "-z", "--get-regexp", `^core\.(autocrlf|eol|symlinks|filemode|ignorecase)$`), "\x00") {
		key, value, hasValue := strings.Cut(strings.ToLower(entry), "\n")
		if !hasValue || slices.Contains([]string{"yes", "on", "1"}, value) {
			value = "true"
		} else if slices.Contains([]string{"no", "off", "0", ""}, value) {
			value = "false"
		}
		settings[key] = value
	}
	return settings
}

func (r *repository) start() (err error) {
	batch, err := r.command(r.ctx, "cat-file", "--batch")
	if err != nil {
		return err
	}
	r.stderr.Reset()
	batch.Stderr = &r.stderr
	if r.requests, err = batch.StdinPipe(); err != nil {
		return err
	}
	answers, err := batch.StdoutPipe()
	if err == nil {
		err = batch.Start()
	}
	if err == nil {
		r.batch, r.answers = batch, bufio.NewReaderSize(answers, 64<<10)
	}
	return err
}

func (r *repository) stop() {
	if r.batch != nil {
		_ = r.requests.Close()
		_ = r.batch.Process.Kill()
		_ = r.batch.Wait()
		r.batch = nil
	}
}

type object struct {
	id, kind string
	data     []byte
}

// object returns what a name stands for. The name goes through a pipe, so it is never taken for an option.
func (r *repository) object(name string, limit int64) (object, error) {
	if strings.ContainsAny(name, "\r\n\x00") {
		return object{}, ErrMissing
	}
	if r.batch == nil {
		if err := r.start(); err != nil {
			return object{}, err
		}
	}
	process := r.batch.Process
	timer := time.AfterFunc(patience, func() { _ = process.Kill() })
	found, err := r.ask(name, limit)
	inTime := timer.Stop()
	if err == nil || errors.Is(err, ErrMissing) {
		return found, err
	}
	r.stop()
	said := strings.TrimSpace(r.stderr.String())
	switch _, large := errors.AsType[tooLarge](err); {
	case large:
		return object{}, err
	case r.ctx.Err() != nil:
		return object{}, r.ctx.Err()
	case !inTime:
		return object{}, fmt.Errorf("git gave no answer within %s", patience)
	case strings.Contains(said, "promisor remote"):
		return object{}, ErrMissing
	case said != "":
		return object{}, fmt.Errorf("git says: %s", said[strings.LastIndexByte(said, '\n')+1:])
	}
	return object{}, fmt.Errorf("git stopped: %w", err)
}

func (r *repository) ask(name string, limit int64) (object, error) {
	if _, err := io.WriteString(r.requests, name+"\n"); err != nil {
		return object{}, err
	}
	header, err := r.answers.ReadString('\n')
	if err != nil {
		return object{}, err
	}
	fields := strings.Fields(header)
	if strings.HasSuffix(header, " missing\n") || strings.HasSuffix(header, " ambiguous\n") {
		return object{}, ErrMissing
	}
	if len(fields) != 3 {
		return object{}, fmt.Errorf("unexpected answer %q", header)
	}
	size, err := strconv.ParseUint(fields[2], 10, 63)
	if err != nil {
		return object{}, err
	}
	if int64(size) > limit {
		return object{}, tooLarge(limit)
	}
	data := make([]byte, size+1)
	if _, err := io.ReadFull(r.answers, data); err != nil {
		return object{}, err
	}
	return object{fields[0], fields[1], data[:size]}, nil
}
