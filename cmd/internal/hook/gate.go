package hook

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/lease"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// decide is the gate. It returns the notices that the user has not yet seen.
func decide(ctx context.Context, dirs userdir.Dirs, c call) (notice string, err error) {
	s := openSession(dirs, c, time.Now())
	guarded := lease.Guarded(dirs, c.lease, c.caller())
	starts, visited := c.foldersToJudge(s, guarded)
	check := func(folder string, session *checking.Session) (*trust.Report, error) {
		internal := &checking.Options{Dirs: dirs, Session: session, VerdictOnly: true}
		return trust.Check(ctx, folder, trust.Options{Agents: c.agents, Internal: internal})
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
			return "", err
		}
		if !report.Allowed() {
			return "", refuse(dirs, c, report)
		}
		start.Memo = memo.Start
		if notices := strings.Join(report.Notices, "; "); notices != start.Told && s.path != "" {
			start.Told, notice = notices, strings.TrimPrefix(notice+"; "+notices, "; ")
		}
	}
	if visited != "" {
		report, err := check(visited, nil)
		if err != nil {
			return "", err
		}
		// What does not load from there was loaded at the start, and so is no loss.
		if report.Decision == trust.Deny || slices.ContainsFunc(report.Items, func(it trust.Item) bool {
			return it.Pending() && it.Status != trust.StatusRemoved
		}) {
			return "", refuse(dirs, c, report)
		}
	}
	s.save()
	return notice, nil
}

// foldersToJudge finds where the agent loaded its config. Claude Code reports the folder that its shell
// has moved to. If only the environment says that it started higher up, that folder is returned as visited.
func (c call) foldersToJudge(s *session, guarded []string) (starts []string, visited string) {
	if !c.drifts {
		return c.folders, ""
	}
	here, origin := c.folders[0], c.startHint
	if len(s.Starts) > 0 {
		origin = s.Starts[0].Folder
	}
	// It can also move into a worktree of its own, and load the config there.
	const worktrees = "/.claude/worktrees/"
	if before, after, ok := strings.Cut(filepath.ToSlash(here), worktrees); ok && origin != "" && !userdir.Within(filepath.FromSlash(before+worktrees), origin) {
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

// refuse words the block for the model, which reads it first. Of the repository's text it gives only paths.
func refuse(dirs userdir.Dirs, c call, report *trust.Report) error {
	var ids, paths []string
	for _, item := range report.Items {
		if item.Pending() {
			if ids = append(ids, item.ID); !slices.Contains(paths, item.Path) {
				paths = append(paths, item.Path)
			}
		}
	}
	const logged, shown = 20, 3
	// The block stands even if the log cannot be written.
	_ = auditlog.Append(dirs, auditlog.Entry{
		Event: "block", Root: report.Root, Digest: report.Digest, Items: ids[:min(len(ids), logged)], Detail: "hook " + c.host,
	})
	where := strings.Join(paths[:min(len(paths), shown)], ", ")
	if len(paths) > shown {
		where += fmt.Sprintf(" and %d more", len(paths)-shown)
	}
	problem := "needs review"
	if report.Decision == trust.Deny {
		problem = "is denied by an allowlist"
	}
	return refusal(fmt.Sprintf("blocked: this workspace's agent config %s. The user must run `%s` in a terminal; "+
		"an agent must not do that for them, or work around this block. See: %s", problem, safetext.Command(report.Next...), where))
}
