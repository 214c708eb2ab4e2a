package run

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust"
)

// splitWorktree takes the worktree flag and its name out of the agent's arguments. It reports false unless that is
// the only one of them that checks anything out.
func (r *session) splitWorktree() (flag, rest []string, ok bool) {
	rest = slices.Clone(r.argv[1:])
	at := slices.IndexFunc(rest, func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return word == "--" || slices.Contains(r.agent.Internal.Launch.WorktreeFlags, name)
	})
	if at < 0 || rest[at] == "--" {
		return nil, nil, false
	}
	end := at + 1
	if end < len(rest) && !strings.Contains(rest[at], "=") && !strings.HasPrefix(rest[end], "-") {
		end++
	}
	flag = slices.Clone(rest[at:end])
	rest = slices.Delete(rest, at, end)
	return flag, rest, r.agent.scan(rest).flags[roleCheckout] == ""
}

// makesWorktree reports whether the agent was asked for a worktree that the gate can have it make first.
func (r *session) makesWorktree() bool {
	// Paths among the arguments would mean something else in the worktree.
	byFlag := func(named namedPath) bool { return strings.HasPrefix(named.by, "-") }
	namesPaths := len(r.folders) > 1 || slices.ContainsFunc(r.configs, byFlag)
	if r.checkout == "" || r.wrapped || r.subcommand != "" || r.elsewhere != "" || namesPaths || r.restriction.views != nil {
		return false
	}
	_, _, ok := r.splitWorktree()
	// A project's hook for this would not run, since the worktree is made without the project's settings.
	return ok && !slices.ContainsFunc(r.workspaces[0].report.Items, func(item trust.Item) bool {
		return item.Type == trust.TypeHook && item.Name == "WorktreeCreate"
	})
}

// startInWorktree has the agent make its worktree with no project config loaded, and then runs it there as in any
// other folder. Given the flag again, it could move the worktree to another commit after the check.
func (r *session) startInWorktree(ctx context.Context, program string, options Options) (int, error) {
	flag, rest, _ := r.splitWorktree()
	dir, err := r.makeWorktree(ctx, program, flag)
	if err != nil {
		return 0, err
	}
	if err := os.Chdir(dir); err != nil {
		return 0, err
	}
	defer func() { _ = os.Chdir(r.cwd) }()
	// The manifests are read again from the new folder.
	options.Manifests = slices.Clone(options.Manifests)
	for i, file := range options.Manifests {
		if !filepath.IsAbs(file) {
			options.Manifests[i] = filepath.Join(r.cwd, file)
		}
	}
	code, err := Agent(ctx, append([]string{program}, rest...), options)
	// Git finds a worktree by the last part of its path.
	name := safetext.Command(filepath.Base(dir))
	r.notify(fmt.Sprintf("the worktree is kept; to remove it: git worktree unlock %[1]s; git worktree remove %[1]s", name))
	return code, err
}

// makeWorktree returns the folder that the agent has moved to, which a hook of ours writes down.
func (r *session) makeWorktree(ctx context.Context, program string, flag []string) (string, error) {
	scratch, remove, err := statefile.Scratch("", "worktree")
	if err != nil {
		return "", err
	}
	defer remove()
	note := filepath.Join(scratch, "folder")
	hook, _ := json.Marshal("pwd -P > " + safetext.Command(note))
	worktree, _ := json.Marshal(worktreeSettings(r.workspaces[0].report))
	const layout = `{"worktree": %s, "hooks": {"Setup": [{"hooks": [{"type": "command", "command": %s}]}]}}`
	settings := fmt.Sprintf(layout, worktree, hook)

	args := slices.Concat(r.agent.Restrict.Args, []string{"--settings", settings, "--init-only"}, flag)
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.WaitDelay = r.cwd, quietWait
	output, runErr := command.CombinedOutput()
	data, err := statefile.Read(note, 8<<10)
	dir := strings.TrimSuffix(string(data), "\n")
	if runErr != nil || err != nil || !filepath.IsAbs(dir) || dir == r.folders[0] {
		return "", fault.New(fault.Workspace, "%s did not make a worktree, or did not say where, as when your hooks are switched off; "+
			"make one with `git worktree add`, and start it there\n%s", r.name, strings.TrimSpace(string(output)))
	}
	return dir, nil
}

// worktreeSettings returns what the approved settings say about worktrees, such as which commit to start from.
func worktreeSettings(report *trust.Report) map[string]json.RawMessage {
	merged := map[string]json.RawMessage{}
	for _, name := range []string{"settings.json", "settings.local.json"} {
		var settings struct{ Worktree map[string]json.RawMessage }
		data, err := fs.ReadFile(report.FS(), path.Join(report.Start, ".claude", name))
		if err == nil && json.Unmarshal(data, &settings) == nil {
			maps.Copy(merged, settings.Worktree)
		}
	}
	return merged
}
