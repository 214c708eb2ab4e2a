package watch

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/lease"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// Call is one question from a running agent, as a hook gets before each prompt or tool call.
type Call struct {
	// Agents are those whose config is judged, with the one that is running last. Empty means the user's default.
	Agents []string
	// Hook names the caller in the log.
	Hook string
	// Folders are the agent's workspace folders, as canonical paths. There must be at least one.
	Folders []string
	// Session names the agent's run, so that later calls are judged against its start. If it is empty, each call
	// counts as a start. Reloads says that the agent has just read its config anew.
	Session string
	Reloads bool
	// FollowsShell says that the first folder moves with the agent's shell. StartFolder may then say where the agent
	// started. It is only a hint, and never the only folder that is judged.
	FollowsShell bool
	StartFolder  string
	// RunToken is the agent's variable TRUSTGATE_RUN, by which `trust run` says that it guards the agent already.
	RunToken string
	// Internal is for this module's own callers. Other programs leave it nil.
	Internal *checking.Options
}

// Verdict is the answer to a [Call]. The zero value refuses.
type Verdict struct {
	Allowed bool
	// Refusal is the decision that blocks the call.
	Refusal *trust.Report
	// Notice holds what the user has not yet been told in this session. It is not escaped.
	Notice string
}

// Judge decides whether a running agent may go on. It is for callers that cannot keep a watcher, since each call is
// a new process. The start of each session is kept in the user's state folder. An error is a refusal.
func Judge(ctx context.Context, c Call) (Verdict, error) {
	dirs, err := checking.Copy(c.Internal).Dirs.OrCurrent()
	if err != nil {
		return Verdict{}, err
	}
	if len(c.Folders) == 0 {
		return Verdict{}, fault.New(fault.Usage, "the call names no folder")
	}
	notice, running := "", ""
	if len(c.Agents) > 0 {
		running = c.Agents[len(c.Agents)-1]
	}
	s := openSession(dirs, c, time.Now())
	guarded := lease.Guarded(dirs, c.RunToken, running)
	starts, visited := c.foldersToJudge(s, guarded)
	check := func(folder string, session *checking.Session) (*trust.Report, error) {
		internal := &checking.Options{Dirs: dirs, Session: session, VerdictOnly: true, Unwrapped: guarded == nil}
		return trust.Check(ctx, folder, trust.Options{Agents: c.Agents, Internal: internal})
	}
	for _, folder := range starts {
		start := s.startIn(folder)
		// That run judges what the agent really loads, which may leave out what is pending or denied here.
		if slices.Contains(guarded, folder) {
			visited = ""
			continue
		}
		memo := &checking.Session{Start: start.Memo}
		report, err := check(folder, memo)
		if err != nil {
			return Verdict{}, err
		}
		if !report.Allowed() {
			return refuse(c, report), nil
		}
		start.Memo = memo.Start
		if notices := strings.Join(report.Notices, "; "); notices != start.Told && s.path != "" {
			start.Told, notice = notices, strings.TrimPrefix(notice+"; "+notices, "; ")
		}
	}
	if visited != "" {
		report, err := check(visited, nil)
		if err != nil {
			return Verdict{}, err
		}
		// What does not load from there was loaded at the start, and so is no loss.
		if report.Decision == trust.Deny || slices.ContainsFunc(report.Items, func(it trust.Item) bool {
			return it.Pending() && it.Status != trust.StatusRemoved
		}) {
			return refuse(c, report), nil
		}
	}
	s.save()
	return Verdict{Allowed: true, Notice: notice}, nil
}

// foldersToJudge finds where the agent loaded its config. Claude Code reports the folder that its shell
// has moved to. If only the environment says that it started higher up, that folder is returned as visited.
func (c Call) foldersToJudge(s *session, guarded []string) (starts []string, visited string) {
	if !c.FollowsShell {
		return c.Folders, ""
	}
	here, origin := c.Folders[0], c.StartFolder
	if len(s.Starts) > 0 {
		origin = s.Starts[0].Folder
	}
	// It can also move into a worktree of its own, and load the config there.
	const worktrees = "/.claude/worktrees/"
	before, after, inWorktree := strings.Cut(filepath.ToSlash(here), worktrees)
	if inWorktree && origin != "" && !userdir.Within(filepath.FromSlash(before+worktrees), origin) {
		name, _, _ := strings.Cut(after, "/")
		return []string{origin, filepath.FromSlash(before + worktrees + name)}, ""
	}
	switch {
	case origin == "" || origin == here:
		return []string{here}, ""
	case !userdir.Within(origin, here):
		// The shell is somewhere in a folder that the run was given, as with --add-dir.
		if at := slices.IndexFunc(guarded, func(added string) bool { return userdir.Within(added, here) }); at >= 0 {
			here = guarded[at]
		}
		return []string{origin, here}, ""
	case len(s.Starts) == 0:
		return []string{origin}, here
	}
	return []string{origin}, ""
}

// refuse logs a block. The block stands even if the log cannot be written.
func refuse(c Call, report *trust.Report) Verdict {
	_ = report.LogBlock(strings.TrimSpace("hook " + c.Hook))
	return Verdict{Refusal: report}
}
