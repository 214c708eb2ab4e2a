//go:build unix

package watch

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/lease"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// running is a session of Claude Code in an empty folder.
type running struct {
	t    *testing.T
	dirs userdir.Dirs
	dir  string
	call Call
}

func newRunning(t *testing.T) *running {
	dir := userdir.Canonical(t.TempDir())
	return &running{t, userdir.Below(t.TempDir()), dir, Call{Agents: []string{"claude"}, Session: "s", Folders: []string{dir}, FollowsShell: true}}
}

func (r *running) write(path, text string) {
	if err := statefile.Write(path, []byte(text)); err != nil {
		r.t.Fatal(err)
	}
}

func (r *running) expect(passes bool) {
	r.t.Helper()
	r.call.Internal = &checking.Options{Dirs: r.dirs}
	if verdict, err := Judge(r.t.Context(), r.call); err != nil || verdict.Allowed != passes || passes != (verdict.Refusal == nil) {
		r.t.Errorf("got %+v and %v, want passes=%v", verdict, err, passes)
	}
}

func (r *running) sessionFile() string { return openSession(r.dirs, r.call, time.Now()).path }

func TestALeasePassesOnlyWhileItsRunLives(t *testing.T) {
	r := newRunning(t)
	r.write(r.dir+"/.mcp.json", `{"mcpServers":{"m":{"command":"true"}}}`)
	held, err := lease.Hold(r.dirs, "claude", r.dir)
	if err != nil {
		t.Fatal(err)
	}
	r.expect(false)
	r.call.RunToken = strings.TrimPrefix(held.Env(), lease.Variable+"=")
	r.expect(true)
	held.Release()
	r.expect(false)
}

func TestALeasePassesOnlyWhatItsRunWatches(t *testing.T) {
	r := newRunning(t)
	added, worktree, nested := userdir.Canonical(t.TempDir()), r.dir+"/.claude/worktrees/w", r.dir+"/nested"
	for _, dir := range []string{r.dir, added, worktree, nested} {
		r.write(dir+"/.mcp.json", `{"mcpServers":{"m":{"command":"true"}}}`)
		r.write(dir+"/src/main.go", "")
	}
	r.write(r.dir+"/.git/HEAD", "ref: refs/heads/main\n")
	held, err := lease.Hold(r.dirs, "claude", r.dir, added)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	r.call.RunToken, r.call.StartFolder = strings.TrimPrefix(held.Env(), lease.Variable+"="), r.dir
	// The agent's shell may go anywhere in the run's folders. In a worktree it loads other config.
	for _, dir := range []string{r.dir + "/src", nested, added + "/src", worktree} {
		r.call.Folders = []string{dir}
		r.expect(dir != worktree)
	}
	// A second agent, which the first has started in a subfolder, inherits the variable.
	r.call.Session, r.call.StartFolder, r.call.Folders = "child", nested, []string{nested}
	r.expect(false)
}

func TestALeaseIsForTheAgentThatCallsAnothersHook(t *testing.T) {
	for _, agent := range []string{"claude", "cursor"} {
		r := newRunning(t)
		r.write(r.dir+"/.cursor/mcp.json", `{"mcpServers":{"m":{"command":"true"}}}`)
		held, err := lease.Hold(r.dirs, agent, r.dir)
		if err != nil {
			t.Fatal(err)
		}
		r.call.Hook, r.call.Agents, r.call.FollowsShell = "cursor", []string{"claude", "cursor"}, false
		r.call.RunToken = strings.TrimPrefix(held.Env(), lease.Variable+"=")
		r.expect(agent == "cursor")
		held.Release()
	}
}

func TestACallWithADamagedOrOldSessionCountsAsAStart(t *testing.T) {
	for _, damage := range [][2]string{
		{`^.`, ""}, {`"version":1`, `"version":2`}, {`"began":"\d+`, `"began":"2001`}, {`"state":`, `"other":`},
		{`"agents":(null|{})`, `"agents":{"claude":{"records":[7]}}`}, {`"root":"`, `"root":"/else`}, {`"root":`, `"expected":true,"root":`},
	} {
		r := newRunning(t)
		r.expect(true)
		r.write(r.dir+"/CLAUDE.md", "Be brief.\n")
		r.expect(true)
		text, _ := os.ReadFile(r.sessionFile())
		r.write(r.sessionFile(), regexp.MustCompile(damage[0]).ReplaceAllString(string(text), damage[1]))
		r.expect(false)
	}
}

func TestAWorktreeThatTheAgentEntersIsJudged(t *testing.T) {
	r := newRunning(t)
	worktree := r.dir + "/.claude/worktrees/w"
	r.write(worktree+"/.git/HEAD", "ref: refs/heads/main\n")
	r.write(worktree+"/src/main.go", "")
	r.expect(true)
	r.call.Folders = []string{worktree + "/src"}
	r.expect(true)
	r.write(worktree+"/.claude/settings.json", `{"disableAllHooks":true}`)
	r.expect(false)
}

func TestReadsAVersion1Session(t *testing.T) {
	r := newRunning(t)
	r.expect(true)
	path := r.sessionFile()
	stored, err := os.ReadFile(filepath.Join(testtool.Root(t), "testdata", "formats", "session-v1", filepath.Base(path)))
	if err != nil {
		t.Fatal(err)
	}
	text := regexp.MustCompile(`"began":"[^"]*"`).ReplaceAllString(string(stored), `"began":"`+time.Now().Format(time.RFC3339)+`"`)
	r.write(path, strings.ReplaceAll(text, "/home/u/shop", r.dir))
	// That session began with a deny rule, which is missing here.
	r.expect(false)
	r.write(r.dir+"/.claude/settings.json", `{"permissions":{"deny":["WebFetch"]}}`)
	r.expect(true)
}
