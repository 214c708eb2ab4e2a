//go:build unix

package watch

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

const (
	config = `{"permissions":{"deny":["WebFetch"]},"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"sh tools/start.sh"}]}]}}`
	server = `{"mcpServers":{"m":{"command":"true"}}}`
	// never is how long to wait for an event that must come. It fails a test; it measures nothing.
	never = 30 * time.Second
)

// workspace is an approved repository in base/repo, with a home folder beside it.
type workspace struct {
	t         testing.TB
	ctx       context.Context
	base, dir string
	events    <-chan Event
}

func newWorkspace(t testing.TB) *workspace {
	testtool.Need(t, "git")
	base := userdir.Canonical(t.TempDir())
	w := &workspace{t: t, ctx: t.Context(), base: base, dir: base + "/repo"}
	if err := os.Mkdir(w.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	w.sh(`mkdir -p ../home .claude tools/a tools/b src/deep && git init -q -b main
		echo '` + config + `' > .claude/settings.json
		echo 'echo a' > tools/a/start.sh && echo 'echo b' > tools/b/start.sh && ln -s a/start.sh tools/start.sh
		echo 'Be brief.' > CLAUDE.md && git add -A && git commit -qm first`)
	w.approve()
	return w
}

func (w *workspace) sh(script string) {
	w.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = w.dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.base + "/home", "SERVER=" + server,
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com",
	}
	if output, err := command.CombinedOutput(); err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (w *workspace) approve() {
	w.t.Helper()
	report, err := trust.Check(w.ctx, w.dir, w.options(nil))
	if err == nil {
		_, err = trust.Approve(w.ctx, w.dir, trust.Approval{Options: w.options(nil), Digest: report.Digest})
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) start() Event {
	w.events = Start(w.ctx, w.dir, w.options(nil))
	return w.next()
}

func (w *workspace) next() Event {
	w.t.Helper()
	select {
	case event := <-w.events:
		return event
	case <-time.After(never):
		w.t.Fatal("no event came")
		return Event{}
	}
}

func (w *workspace) await(want trust.Decision) Event {
	w.t.Helper()
	for {
		if event := w.next(); event.Report != nil && event.Report.Decision == want {
			return event
		}
	}
}

func TestSeesEachKindOfChange(t *testing.T) {
	// The pauses let the watcher come to rest, so that only a watch which it added itself can see the last step.
	const hidden = `printf 'Be \342\200\256brief.'`
	for name, c := range map[string]struct{ before, change string }{
		"new file":             {"", `echo "$SERVER" > .mcp.json`},
		"edit in place":        {"", `echo 'echo more' >> tools/a/start.sh`},
		"rename over a file":   {"", `echo '{}' > ../new && mv ../new .claude/settings.json`},
		"edit after a rename":  {`cp tools/a/start.sh ../new && mv ../new tools/a/start.sh`, `echo 'echo more' >> tools/a/start.sh`},
		"removal":              {"", `rm -r .claude`},
		"executable bit":       {"", `chmod +x tools/a/start.sh`},
		"link swap":            {"", `ln -sfn b/start.sh tools/start.sh`},
		"new deep folder":      {"", `mkdir -p x/y/z/.claude/skills/s && printf -- '---\nallowed-tools: Bash\n---\n' > x/y/z/.claude/skills/s/SKILL.md`},
		"file in a new folder": {`mkdir -p x/y/z`, hidden + ` > x/y/z/CLAUDE.md`},
		"folder moved in":      {`mkdir -p ../x/y && ` + hidden + ` > ../x/y/CLAUDE.md`, `mv ../x src/x`},
		"moved folder":         {`mv src lib`, hidden + ` > lib/deep/CLAUDE.md`},
		"replaced folder":      {`cp -R .claude ../c && mv .claude ../old && mv ../c .claude`, `echo '{}' > .claude/settings.json`},
		"replaced workspace":   {`cd .. && mv repo away && sleep 0.2 && mv away repo`, hidden + ` > src/deep/CLAUDE.md`},
		"file above the root":  {"", `echo "$SERVER" > ../.mcp.json`},
		"branch switch": {
			`git worktree add -q ../side && cd ../side && echo "$SERVER" > .mcp.json && git add -A && git commit -qm second && git checkout -q --detach`,
			`git checkout -q side`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			if first := w.start(); !first.Report.Allowed() || first.Notice != "" {
				t.Fatalf("the first event is %+v", first)
			}
			if c.before != "" {
				w.sh(c.before + " && sleep 0.4")
				select {
				case event := <-w.events:
					if !event.Report.Allowed() {
						w.await(trust.Allow)
					}
				default:
				}
			}
			w.sh(c.change)
			w.await(trust.Review)
		})
	}
}

func TestSeesAWriteThroughAHardLink(t *testing.T) {
	if !watchesInodes {
		t.Skip("only inotify needs to watch the files themselves")
	}
	t.Parallel()
	w := newWorkspace(t)
	w.start()
	w.sh(`mkdir ../far && ln tools/a/start.sh ../far/other && sleep 0.4 && echo 'echo more' >> ../far/other`)
	w.await(trust.Review)
}

func TestSeesTheUsersOwnChanges(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.start()
	if err := w.revoke(); err != nil {
		t.Fatal(err)
	}
	w.await(trust.Review)
	w.approve()
	w.await(trust.Allow)

	w.sh(`echo '{"permissions":{"allow":["WebSearch"]}}' > .claude/settings.local.json && git add -Af`)
	w.await(trust.Review)
	// The user grants the same, in a folder that did not exist and through a link, and then takes it back.
	w.sh(`mkdir ~/.claude ~/dotfiles && cp .claude/settings.local.json ~/dotfiles/claude.json && ln -s ~/dotfiles/claude.json ~/.claude/settings.json`)
	w.await(trust.Allow)
	w.sh(`echo '{}' > ~/dotfiles/claude.json`)
	w.await(trust.Review)
}

func TestSeesTheGatesOwnFilesThroughLinks(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.sh(`mv ~/.local ~/moved && ln -s moved ~/.local && mkdir -p ~/.config/trust ~/dotfiles
		: > ~/dotfiles/trust.toml && ln -s ~/dotfiles/trust.toml ~/.config/trust/config.toml`)
	w.start()
	if err := w.revoke(); err != nil {
		t.Fatal(err)
	}
	w.await(trust.Review)
	w.sh(`sleep 0.4 && echo '=' > ~/dotfiles/trust.toml`)
	if event := w.next(); event.Err == nil {
		t.Errorf("got %+v", event)
	}
}

func TestProseIsWaivedOnlyForARunningAgent(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	first := w.start()
	running := *w
	running.events = Start(w.ctx, w.dir, w.options(first.Report))
	running.next()
	w.sh(`echo 'Be kind.' >> CLAUDE.md`)
	w.await(trust.Review)
	if event := running.next(); !event.Report.Allowed() || len(event.Report.Notices) == 0 {
		t.Errorf("got %+v", event)
	}
}

// requireQuiet makes a change that only alters the digest, and requires that no refusal came before it.
func (w *workspace) requireQuiet() {
	w.t.Helper()
	w.sh(`echo '{"permissions":{"deny":["WebSearch"]}}' > ../last && mv ../last .claude/settings.local.json`)
	if event := w.next(); !event.Report.Allowed() {
		w.t.Fatalf("got %+v", event)
	}
}

// keepAll queues every event, since a slow reader would miss a brief refusal.
func (w *workspace) keepAll() {
	events, passed := w.events, make(chan Event, 100)
	w.events = passed
	go func() {
		for event := range events {
			passed <- event
		}
	}()
}

func TestABuildCausesNoEvent(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.start()
	w.keepAll()
	w.sh(`for i in $(seq 100); do mkdir -p build/$i; for j in $(seq 100); do echo > build/$i/$j.o; done; done`)
	w.requireQuiet()
}

func TestAHalfWrittenFileCausesNoRefusal(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{".claude/settings.json", ""}, {".claude/settings.json", `{ "hooks": {`}, {"tools/a/start.sh", "ech"},
	} {
		w := newWorkspace(t)
		w.start()
		w.keepAll()
		path := filepath.Join(w.dir, c[0])
		whole, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		w.write(c[0], c[1])
		time.Sleep(200 * time.Millisecond)
		w.write(c[0], string(whole))
		if time.Since(began) > partialPatience/2 {
			t.Skip("this machine is too busy to write a file in time")
		}
		w.requireQuiet()

		w.write(c[0], c[1]) // One that stays so is reported.
		w.await(trust.Review)
	}
}

func (w *workspace) write(name, text string) {
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o644); err != nil {
		w.t.Fatal(err)
	}
}

func TestASwitchBetweenApprovedBranchesCausesNoRefusal(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.sh(`git checkout -qb side && echo "$SERVER" > .mcp.json && echo 'echo side' > tools/a/start.sh && git add -A && git commit -qm second`)
	w.approve()
	w.start()
	w.keepAll()
	// As git does it, only slowly: for a while the files belong to neither branch.
	began := time.Now()
	w.sh(`git checkout -q main && sleep 0.1 && touch .git/index.lock
		echo "$SERVER" > .mcp.json && sleep 0.2 && echo 'echo side' > tools/a/start.sh && rm .git/index.lock`)
	if time.Since(began) > partialPatience {
		t.Skip("this machine is too busy to switch in time")
	}
	w.sh(`echo '{"permissions":{"deny":["WebSearch"]}}' > ../last && mv ../last .claude/settings.local.json`)
	for last := false; !last; {
		event := w.next()
		if !event.Report.Allowed() {
			t.Fatalf("got %+v", event)
		}
		last = slices.ContainsFunc(event.Report.Files, func(file trust.File) bool { return file.Path == ".claude/settings.local.json" })
	}
}

func TestARestrictionFromTheStartCannotBeDropped(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write(".claude/settings.local.json", `{"permissions":{"deny":["WebSearch"]}}`)
	w.start()
	w.sh(`rm .claude/settings.local.json`)
	w.await(trust.Review)
}

// The watcher searches only the parts of the tree that changed, so it has to agree with a whole search.
func TestAgreesWithCheckAfterRandomChanges(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, random := newWorkspace(t), rand.New(rand.NewPCG(seed, 0))
			somewhere := func() string {
				path := w.dir + "/src"
				for range 1 + random.IntN(3) {
					path += []string{"/a", "/b", "/c", "/.claude/rules"}[random.IntN(4)]
				}
				return path
			}
			seen := w.start().Report
			for round := range 40 {
				// A step that cannot be taken, such as moving what is not there, is simply not taken.
				for step := range 1 + random.IntN(5) {
					switch path := somewhere(); random.IntN(8) {
					case 0:
						_ = os.RemoveAll(path)
					case 1, 2:
						_ = os.Rename(path, somewhere())
					case 3:
						_ = os.Symlink("../deep", path)
					case 4:
						_ = os.Remove(path + "/CLAUDE.md")
					case 5:
						_ = os.MkdirAll(path, 0o755)
					default:
						_ = os.MkdirAll(path, 0o755)
						_ = os.WriteFile(path+"/CLAUDE.md", fmt.Appendln(nil, "Step", round, step), 0o644)
					}
				}
				want, err := trust.Check(w.ctx, w.dir, w.options(nil))
				if err != nil {
					t.Fatal(err)
				}
				for seen == nil || seen.Digest != want.Digest {
					seen = w.next().Report
				}
			}
		})
	}
}

func TestPollsAndSaysSoWithNoWatchesLeft(t *testing.T) {
	for _, left := range []int{0, 3, 100} {
		t.Run(fmt.Sprint(left), func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			w.events = start(w.ctx, w.dir, w.options(nil), func(tree string) *files {
				f := &files{tree: tree}
				f.add = func(notify *fsnotify.Watcher, path string) error {
					if len(f.watched) >= left {
						return syscall.ENOSPC
					}
					return notify.Add(path)
				}
				f.open()
				return f
			})
			event := w.next()
			if left == 100 {
				w.sh(`for i in $(seq 100); do mkdir src/$i; done`)
				event = w.next()
			}
			if !event.Report.Allowed() || !strings.Contains(event.Notice, "no file watches left") {
				t.Fatalf("got %+v", event)
			}
			w.write(".mcp.json", server)
			w.await(trust.Review)
		})
	}
}

func TestPollsWhereABrokenLinkWouldHideEvents(t *testing.T) {
	for script, polls := range map[string]bool{"ln -s . a": false, "ln -s absent a": true, "mkdir d; ln -s a d/a": true} {
		for _, beforeStart := range []bool{true, false} {
			w := newWorkspace(t)
			if beforeStart {
				w.sh(script)
			}
			w.events = start(w.ctx, w.dir, w.options(nil), func(tree string) *files {
				f := &files{tree: tree, add: (*fsnotify.Watcher).Add, opensEntries: true}
				f.open()
				return f
			})
			if w.next(); !beforeStart {
				w.sh(script)
			}
			w.sh(`echo '{"mcpServers": {"m": {"command": "true"}}}' > .mcp.json`)
			if notice := w.await(trust.Review).Notice; strings.Contains(notice, "leads nowhere") != polls {
				t.Errorf("%s, before the start=%v: the notice is %q", script, beforeStart, notice)
			}
		}
	}
}

func TestALateDecisionIsAnnouncedAndThenSent(t *testing.T) {
	w := newWorkspace(t)
	options := w.options(nil)
	options.Internal.LateAfter = time.Nanosecond
	w.events = Start(w.ctx, w.dir, options)
	w.keepAll()
	w.next()
	// A reader that falls behind misses the announcement, so it may take several changes to see one.
	for range 50 {
		w.sh("echo >> .claude/settings.json")
		select {
		case event := <-w.events:
			if errors.Is(event.Err, checking.ErrLate) {
				w.await(trust.Allow)
				return
			}
		case <-time.After(time.Second):
		}
	}
	t.Error("no decision was announced as late")
}

func TestRescansAfterTheQueueOverflows(t *testing.T) {
	var limit int
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	if _, err := fmt.Sscan(string(text), &limit); err != nil || limit > 1e5 {
		t.Skip("needs inotify with a queue that can be filled")
	}
	t.Parallel()
	w := newWorkspace(t)
	report, err := trust.Check(w.ctx, w.dir, w.options(nil))
	if err != nil {
		t.Fatal(err)
	}
	f := newFiles(w.dir)
	defer f.close()
	f.follow(report)
	// Nobody reads the events meanwhile, so the new folder's is lost. fsnotify buffers up to 4096 itself.
	w.sh(`touch src/0 src/1`)
	for i := range limit + 5000 {
		if err := os.Chmod(fmt.Sprint(w.dir, "/src/", i%2), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	w.sh(`mkdir -p lost/deep`)
	for !f.watched[w.dir+"/lost/deep"] {
		if !f.changed(w.ctx, never) {
			t.Fatal("the overflow went unnoticed")
		}
	}
}

func TestAnErrorIsAnEventAndTheWatchGoesOn(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.sh(`mkdir -p ~/.config/trust && echo '=' > ~/.config/trust/config.toml`)
	ctx, cancel := context.WithCancel(w.ctx)
	w.ctx = ctx
	if event := w.start(); event.Err == nil || event.Report != nil {
		t.Fatalf("got %+v", event)
	}
	w.sh(`rm ~/.config/trust/config.toml`)
	w.await(trust.Allow)
	cancel()
	for range w.events { // It must be closed.
	}
}

func (w *workspace) options(since *trust.Report) trust.Options {
	return trust.Options{Since: since, Internal: &checking.Options{Dirs: userdir.Below(w.base + "/home")}}
}

var environment sync.Mutex

// revoke holds a lock, because trust.Revoke takes the home folder from the environment.
func (w *workspace) revoke() error {
	environment.Lock()
	defer environment.Unlock()
	dirs := userdir.Below(w.base + "/home")
	if err := os.Setenv("XDG_STATE_HOME", dirs.StateHome); err != nil {
		return err
	}
	_, err := trust.Revoke(w.ctx, w.dir)
	return err
}
