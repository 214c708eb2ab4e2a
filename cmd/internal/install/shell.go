package install

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/safetext"
)

const (
	blockStart = "# >>> trustgate >>>"
	blockEnd   = "# <<< trustgate <<<"
)

// ShimFolder is the folder that must come first on PATH.
func (s Setup) ShimFolder() string {
	if s.System {
		return filepath.Join(s.Dirs.System(), "shims")
	}
	return filepath.Join(s.Dirs.Data(), "shims")
}

func (s Setup) shim(command string) string {
	return "#!/bin/sh\n" + safeenv.ShimMarker + "\nexec " + safetext.Command(s.Program, "run", "--", command) + " \"$@\"\n"
}

func (p *Plan) changeShims(a agent) error {
	commands := p.setup.commands(a)
	if p.removing {
		commands = a.manifest.Commands
	}
	for _, command := range commands {
		path, what := filepath.Join(p.setup.ShimFolder(), command), "a shim that starts "+command+" through `trust run`"
		if err := p.changeOwnFile(path, what, safeenv.ShimMarker, p.setup.shim(command)); err != nil {
			return err
		}
	}
	return nil
}

// startupFiles returns the shell files that set PATH: those that exist, and those that the user's shell needs.
// Bash gets two, since a login profile often puts ~/.local/bin first after it has read .bashrc.
func (s Setup) startupFiles() []string {
	shell := filepath.Base(s.Getenv("SHELL"))
	login := filepath.Join(s.Dirs.Home, ".profile")
	for _, name := range []string{".bash_login", ".bash_profile"} {
		if path := filepath.Join(s.Dirs.Home, name); exists(path) {
			login = path
		}
	}
	var files []string
	for path, needed := range map[string]bool{
		login:                                 shell != "zsh" && shell != "fish",
		filepath.Join(s.Dirs.Home, ".bashrc"): shell == "bash",
		filepath.Join(cmp.Or(s.path("ZDOTDIR"), s.Dirs.Home), ".zshrc"): shell == "zsh",
		filepath.Join(s.Dirs.ConfigHome, "fish", "config.fish"):         shell == "fish",
	} {
		if needed || exists(path) {
			files = append(files, path)
		}
	}
	slices.Sort(files)
	return files
}

// PathCommand is the line that puts the shims first, in fish or else in a POSIX shell.
func (s Setup) PathCommand(fish bool) string {
	if fish {
		return "set -gx PATH '" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s.ShimFolder()) + "' $PATH"
	}
	return "export PATH=" + safetext.Command(s.ShimFolder()) + `:"$PATH"`
}

func (p *Plan) changeStartupFile(path string) error {
	line := p.setup.PathCommand(filepath.Ext(path) == ".fish")
	block := blockStart + "\n" + line + "\n" + blockEnd + "\n"
	return p.change(path, "the line "+line, func(text string, u *undo) (string, error) {
		start := strings.Index(text, blockStart)
		if start < 0 && p.removing {
			return text, nil
		}
		if start < 0 {
			// A shell would read a carriage return as part of PATH.
			return appendBlock(text, block, "\n", u), nil
		}
		inside, after, closed := strings.Cut(text[start+len(blockStart):], blockEnd)
		if !closed || strings.Count(inside, "\n") > 2 {
			return "", errors.New("has been edited between the trustgate markers; take those lines out")
		}
		after = strings.TrimPrefix(strings.TrimPrefix(after, "\r"), "\n")
		if p.removing {
			return cutBlock(text, start, len(text)-len(after), "\n", u), nil
		}
		return text[:start] + block + after, nil
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
