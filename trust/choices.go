package trust

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// acceptProse lets new and edited instruction text through, with a notice.
func (j *judgement) acceptProse(why string) {
	code := map[string]bool{}
	for f := range j.all {
		if f.item.Kind == adapter.Code && f.item.Core == "" && f.change != StatusRemoved {
			for _, cover := range f.item.Covers {
				code[cover.Path] = true
			}
		}
	}
	// An edit does not bring in text that the user turned down.
	declined := map[string]bool{}
	if j.state != nil {
		for _, record := range j.state.Records {
			declined[record.ID] = declined[record.ID] || record.Standing == receipt.Declined
		}
	}
	var paths []string
	for f := range j.all {
		isText := f.item.Prose || f.item.AsProse && (f.before == nil || !f.before.Guard)
		if (f.status == StatusNew || f.status == StatusChanged) && isText && !code[f.item.Path] && !declined[f.item.ID] {
			f.status, paths = StatusApproved, append(paths, f.item.Path)
		}
	}
	if len(paths) > 0 {
		j.notices = append(j.notices, fmt.Sprintf("instruction text changed in %s: %s", brief(paths), why))
	}
}

// givenAnswers returns the part of an agent's saved answers that needs no review: a yes to a server that is
// approved and, if the user chose so, rules for commands that only read.
func (j *judgement) givenAnswers(a *loaded, records []receipt.Record) (given []adapter.Item) {
	for _, item := range a.items {
		var needsReview func(string) bool
		switch {
		case item.SavedAnswers && j.choices.Answers.Accepts():
			needsReview = func(rule string) bool { return !onlyReads(rule) }
		case item.EnablesServers:
			// A server that has changed since needs review as its own item.
			needsReview = func(name string) bool {
				return !slices.ContainsFunc(records, func(r receipt.Record) bool {
					return r.Standing == receipt.Approved && r.Table == adapter.ServersTable && r.Key[len(r.Key)-1] == name
				})
			}
		}
		if needsReview != nil && j.isUsersOwn(item.Path) {
			item.Value, item.Digest = parse.NewList(slices.DeleteFunc(item.Value.Strings(), needsReview)...), ""
			given = append(given, item)
		}
	}
	return given
}

// readOnlyCommands run no program that the repository can choose, and are not there to write.
var readOnlyCommands = []string{
	"git log", "git status", "git diff", "git show", "git blame", "git shortlog", "git describe", "git rev-parse",
	"git rev-list", "git ls-files", "git ls-tree", "git merge-base", "git stash list", "git worktree list",
	"git branch --show-current", "ls", "pwd", "wc", "which", "whoami", "uname", "basename", "dirname",
}

// readOnlyOptions are the long options that a saved command may spell out. Others, such as --output, can write.
var readOnlyOptions = []string{
	"--", "--abbrev-ref", "--all", "--cached", "--decorate", "--graph", "--name-only", "--name-status", "--oneline",
	"--porcelain", "--short", "--show-toplevel", "--staged", "--stat",
}

// onlyReads reports whether an allow rule is for one of the readOnlyCommands.
func onlyReads(rule string) bool {
	command, opened := strings.CutPrefix(rule, "Bash(")
	command, closed := strings.CutSuffix(command, ")")
	if prefix, ok := strings.CutSuffix(command, ":*"); ok {
		command = prefix + " *"
	}
	command = strings.TrimSuffix(command, " *")
	needsReview := func(word string) bool {
		return !wordlist.IsPlain(word, "._/-~^") || strings.HasPrefix(word, "--") && !slices.Contains(readOnlyOptions, word)
	}
	return opened && closed && slices.ContainsFunc(readOnlyCommands, func(known string) bool {
		arguments, ok := strings.CutPrefix(command+" ", known+" ")
		return ok && !slices.ContainsFunc(strings.Split(arguments, " "), needsReview)
	})
}

// isUsersOwn reports whether a file is local settings that git does not track, so that no branch brings it.
func (w *workspace) isUsersOwn(name string) bool {
	if !w.InGit || !strings.Contains(path.Base(name), ".local.") || !filepath.IsLocal(name) {
		return false
	}
	file := filepath.Join(w.Root, name)
	return userdir.Canonical(file) == file && w.Untracked(file) && !w.inNestedRepository(file)
}

// inNestedRepository reports whether a file lies in a submodule or another clone, which a pull there can change.
func (w *workspace) inNestedRepository(file string) bool {
	for dir := filepath.Dir(file); dir != w.Root && userdir.Within(w.Root, dir); dir = filepath.Dir(dir) {
		if _, err := inputs.TypeOf(filepath.Join(dir, ".git")); err == nil {
			return true
		}
	}
	return false
}
