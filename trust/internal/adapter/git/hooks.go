package git

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
	pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update reference-transaction
	push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change`

// statusHook is the one hook that looking at a repository, with git status or git diff, sets off.
const statusHook = "post-index-change"

// hooks adds the hooks in the git folder. In a checkout's own, which everyday tools fill and no pull can
// change, only the one counts that runs without a commit, a push or a checkout.
func (r *repository) hooks() {
	for _, folder := range r.find(r.common, "hooks") {
		if r.shipped {
			r.addHooks(folder.Path, hookNames)
		} else {
			r.addHooks(cmp.Or(folder.Real, folder.Path), statusHook)
		}
	}
}

func (r *repository) addHooks(dir, names string) {
	for _, hook := range r.hooksIn(dir, names) {
		file := r.named(hook)
		item, follower := adapter.Item{Kind: adapter.Code, Event: "git's " + filepath.Base(hook.Path), Summary: "is run by git"}, r.follow(file)
		item.Title = item.Event + " hook"
		if inside := r.Workspace.Workspace().Read(hook.Path); inside.State != snapshot.Outside {
			follower.Script(inside)
		} else {
			item.Value = parse.NewString(reach.Sum(r.view.Read(hook.Path)))
		}
		r.Add(file, item.Reaches(follower))
	}
}

func (r *repository) follow(file adapter.File) *reach.Follower {
	return r.Follow(file, map[string]string{adapter.FolderVariable: r.tree})
}

func (r *repository) hooksIn(dir, names string) []*snapshot.File {
	if names == statusHook {
		return slices.Concat(r.find(dir, names), r.find(dir, names+".exe"))
	}
	var hooks []*snapshot.File
	for _, match := range r.view.Find(dir, "*") {
		if wordlist.In(strings.TrimSuffix(strings.ToLower(filepath.Base(match.Path)), ".exe"), names) {
			hooks = append(hooks, match.File)
		}
	}
	return hooks
}

// hooksPath adds a folder of hooks that config names. Unlike the git folder's, a pull can change them.
func (r *repository) hooksPath(v variable) {
	dir := filepath.Clean(resolve(r.tree, v.Value))
	isUsual := dir == filepath.Join(r.common, "hooks") || v.Value == ".git/hooks" && r.tree == r.Root && r.dir == r.GitDir
	if v.Value == "" || v.Value == "/dev/null" || isUsual && !strings.Contains(v.Value, "..") {
		return
	}
	view := r.Workspace.Workspace()
	item, follower := v.item(), r.follow(v.file)
	folder := view.Stat(resolve(r.tree, v.Value))
	if strings.HasPrefix(v.Value, "~") || folder.State == snapshot.Outside || !userdir.Within(r.Root, folder.Real) {
		item.Summary = "runs the hooks in " + adapter.Brief(v.Value) + ", which is outside the workspace and is not read"
		r.Add(v.file, item)
		return
	}
	item.Summary = "runs the hooks in " + r.Name(folder.Real)
	hooks := r.hooksIn(folder.Real, hookNames)
	if r.isHusky(v, folder) {
		// Husky writes a stub for every hook when packages are installed. They call the scripts one folder up.
		item.Installed = true
		hooks = r.hooksIn(filepath.Dir(folder.Real), hookNames)
		r.addHooks(folder.Real, statusHook)
	}
	for _, hook := range hooks {
		if read := view.Read(hook.Path); item.Installed || read.State != snapshot.Regular {
			follower.Script(read)
		} else {
			follower.Argv([]string{read.Path})
		}
	}
	r.Add(v.file, item.Reaches(follower))
}

// isHusky reports whether Husky set the path on this machine. Its hooks are then as much the user's own
// doing as those that other tools install in the git folder.
func (r *repository) isHusky(v variable, folder *snapshot.File) bool {
	return r.dir == r.GitDir && strings.HasSuffix("/"+v.Value, "/.husky/_") && len(folder.Links) == 0 && r.Untracked(folder.Real) &&
		(folder.State == snapshot.Absent || r.has(folder.Real, "h"))
}
