package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/gitfile"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
)

// Place is where a workspace is. All its paths are canonical.
type Place struct {
	// Root is the nearest git root at or above Start, or else Start.
	Root, Start string
	// InGit is true when git would stop at Root too. Past a .git that is no repository, git and the agents that
	// ask it look further up. GitDir is the folder that Root's .git is or names, if there is one.
	InGit  bool
	GitDir string
	// CommonDir holds what worktrees share, and Main is the checkout that owns it. Unless that checkout
	// lists Root as its worktree, they are GitDir and Root.
	CommonDir, Main string
	// Source, if set, is read instead of the disk.
	Source Source
	// user is set if this is the place of the user's own extensions.
	user *userScope
}

// Locate finds the workspace of a start folder. It runs no program.
func Locate(dir string) (Place, error) {
	start, err := filepath.Abs(dir)
	if err == nil {
		start, err = filepath.EvalSymlinks(start)
	}
	if err != nil {
		return Place{}, fmt.Errorf("cannot open %s: %w", dir, statefile.Cause(err))
	}
	if info, err := os.Stat(start); err != nil || !info.IsDir() {
		return Place{}, fmt.Errorf("%s is not a folder", dir)
	}
	place := Place{Root: start, Start: start, Main: start}
	for root := start; ; root = filepath.Dir(root) {
		info, err := os.Stat(filepath.Join(root, ".git"))
		if err == nil {
			place.Root, place.Main = root, root
			place.findGitDir(info)
			place.InGit = place.isRepository()
			return place, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			return Place{}, fmt.Errorf("cannot open %s: %w", root, statefile.Cause(err))
		}
		if root == filepath.Dir(root) {
			return place, nil
		}
	}
}

func (p *Place) findGitDir(dotGit fs.FileInfo) {
	pointer := filepath.Join(p.Root, ".git")
	if dotGit.IsDir() {
		p.GitDir, p.CommonDir = pointer, pointer
		return
	}
	p.GitDir = readPointer(pointer, gitfile.GitDir)
	p.CommonDir = p.GitDir
	// Anyone can write a pointer to a trusted checkout. Only that checkout can point back.
	common := filepath.Dir(filepath.Dir(p.GitDir))
	if p.GitDir == "" || filepath.Base(filepath.Dir(p.GitDir)) != "worktrees" || userdir.Within(p.Root, common) ||
		readPointer(filepath.Join(p.GitDir, "gitdir"), "") != pointer || readPointer(filepath.Join(p.GitDir, "commondir"), "") != common {
		return
	}
	p.CommonDir, p.Main = common, common
	if filepath.Base(common) == ".git" {
		p.Main = filepath.Dir(common)
	}
}

func (p Place) isRepository() bool {
	if p.GitDir == "" {
		return false
	}
	head, _ := statefile.Read(filepath.Join(p.GitDir, "HEAD"), 8<<10)
	isFolder := func(name string) bool {
		info, err := os.Stat(filepath.Join(p.CommonDir, name))
		return err == nil && info.IsDir()
	}
	isCommit := len(head) >= 40 && strings.Trim(string(head[:40]), "0123456789abcdef") == ""
	return (isCommit || strings.HasPrefix(string(head), "ref: refs/")) && isFolder("objects") && isFolder("refs")
}

// readPointer returns the canonical path that one of git's one-line files names, or "".
func readPointer(file, prefix string) string {
	if target := gitfile.Read(file, prefix); target != "" {
		return userdir.Canonical(target)
	}
	return ""
}

// linkedWorktrees returns the other checkouts of this repository.
func (p Place) linkedWorktrees() []string {
	if p.CommonDir == "" {
		return nil
	}
	var roots []string
	list := filepath.Join(p.CommonDir, "worktrees")
	_ = readFolder(list, nil, nil, func(name []byte, _ fs.FileMode) {
		gitDir := filepath.Join(list, string(name))
		pointer := readPointer(filepath.Join(gitDir, "gitdir"), "")
		if filepath.Base(pointer) == ".git" && readPointer(pointer, gitfile.GitDir) == userdir.Canonical(gitDir) && filepath.Dir(pointer) != p.Root {
			roots = append(roots, filepath.Dir(pointer))
		}
	})
	return roots
}

// Identity tells this checkout from another that is later put at the same path.
func (p Place) Identity() (string, error) {
	if p.user != nil {
		return UserIdentity, nil
	}
	if p.CommonDir == "" || !userdir.Within(p.Main, p.CommonDir) {
		return folderIdentity(p.Main)
	}
	return folderIdentity(p.CommonDir)
}

// Origin returns the host and path of the remote named origin. It is a label that the repository chose.
func (p Place) Origin() string {
	if p.CommonDir == "" {
		return ""
	}
	config, _ := statefile.Read(filepath.Join(p.CommonDir, "config"), 1<<20)
	_, section, _ := strings.Cut(string(config), `[remote "origin"]`)
	section, _, _ = strings.Cut(section, "[")
	for line := range strings.Lines(section) {
		if key, url, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "url" {
			url, _, _ = strings.Cut(strings.TrimSpace(url), "?")
			if _, rest, ok := strings.Cut(url, "://"); ok {
				url = rest
			}
			return strings.TrimSuffix(url[strings.LastIndexByte(url, '@')+1:], ".git")
		}
	}
	return ""
}
