package run

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/gitfile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/watch/internal/seal"
)

// needSeal makes sure that a seal can be had.
func (r *session) needSeal() (err error) {
	if r.seal != nil {
		return nil
	}
	bwrap, missing := lookPath("bwrap", r.foreignRoots()...)
	if missing != nil && runtime.GOOS == "linux" {
		return errors.New("the seal needs bubblewrap, and bwrap is not on PATH; install your system's package, " +
			"as with `apt install bubblewrap` or `dnf install bubblewrap`")
	}
	r.seal, err = seal.New(bwrap)
	return err
}

// sealPlan says what to mount for the decisions that were accepted.
func (r *session) sealPlan(program string) (seal.Plan, error) {
	plan := seal.Plan{Dirs: r.dirs, Hidden: r.restriction.absent(), Replaced: r.restriction.filtered}
	plan.ReadOnly, plan.Reserved = r.userPaths()
	plan.ReadOnly = append(append(plan.ReadOnly, program), r.profiles...)
	for _, named := range r.configs {
		if strings.HasPrefix(named.by, "-") {
			plan.ReadOnly = append(plan.ReadOnly, named.path)
		}
	}
	view := sealedView{Dirs: r.dirs, Hidden: plan.Hidden}
	for _, m := range r.known {
		if m.Internal.Given {
			view.Manifests = append(view.Manifests, m.File)
		}
	}
	ownFolders := r.agent.Seal.Folders
	if r.agent.Name == "" {
		ownFolders = r.configFolders()
	}
	for _, w := range r.workspaces {
		report := w.report
		plan.Writable = append(plan.Writable, w.pins.Writable()...)
		if report.User {
			continue // The manifests say which of the user's paths are read-only.
		}
		plan.Roots = append(plan.Roots, report.Root)
		view.Folders = append(view.Folders, sealedFolder{w.dir, report.Agents, w.options.UserConfig, report.Digest})
		var paths []string
		for _, file := range report.Files {
			paths = append(paths, absolute(report, file.Path))
		}
		// Git's config changes all day, so it is among the files only when it asks for something.
		for _, item := range report.Items {
			if info, err := os.Stat(absolute(report, item.Path)); err == nil && info.Mode().IsRegular() && strings.Contains("/"+item.Path, "/.git/") {
				paths = append(paths, absolute(report, item.Path))
			}
		}
		plan.Files = append(plan.Files, paths...)
		for dir := w.dir; ; dir = filepath.Dir(dir) {
			for _, name := range ownFolders {
				paths = append(paths, filepath.Join(dir, name))
			}
			if dir == report.Root || dir == filepath.Dir(dir) {
				break
			}
		}
		for _, path := range slices.Concat(paths, r.restriction.hidden) {
			plan.Folders = append(plan.Folders, r.configFolderOf(report.Root, path)...)
		}
		if len(r.restriction.hidden) > 0 {
			plan.ReadOnly = append(plan.ReadOnly, gitFolders(report.Root)...)
		}
	}
	var err error
	plan.View, err = json.Marshal(view)
	return plan, err
}

// configFolderOf returns the config folders of the workspace that path is, or lies in.
func (r *session) configFolderOf(root, path string) (folders []string) {
	for ; path != root && userdir.Within(root, path); path = filepath.Dir(path) {
		// In the home folder these are the user's own, and hold the agent's history as well.
		if !slices.Contains(r.configFolders(), filepath.Base(path)) || filepath.Dir(path) == userdir.Canonical(r.dirs.Home) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, path)
		}
	}
	return folders
}

// gitFolders returns where the workspace's commits go, which for a linked worktree is outside it.
func gitFolders(root string) []string {
	folders := []string{filepath.Join(root, ".git")}
	follow := func(file, prefix string) {
		if target := gitfile.Read(file, prefix); target != "" {
			folders = append(folders, target)
		}
	}
	follow(folders[0], gitfile.GitDir)
	follow(filepath.Join(folders[len(folders)-1], "commondir"), "")
	return folders
}
