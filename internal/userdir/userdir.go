// Package userdir locates the user's own folders, and refuses any that a workspace could control.
package userdir

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/inputs"
)

// Dirs holds the base folders, as absolute paths. Hooks and shims carry a fixed copy on their command
// line, because a repository can set the environment that they run in.
type Dirs struct {
	Home       string
	ConfigHome string
	StateHome  string
	DataHome   string
	// SystemRoot is the parent of machine-wide configuration: /etc, or %ProgramData%.
	SystemRoot string
}

// Config is the folder of config.toml and the user's subscriptions.
func (d Dirs) Config() string { return filepath.Join(d.ConfigHome, "trust") }

// State is the folder of receipts and the log.
func (d Dirs) State() string { return filepath.Join(d.StateHome, "trust") }

// Data is the folder of the package store.
func (d Dirs) Data() string { return filepath.Join(d.DataHome, "trust") }

// SigstoreCache is the folder in which the public Sigstore service's documents are kept.
func (d Dirs) SigstoreCache() string { return filepath.Join(d.Data(), "sigstore") }

// System is the folder of machine-wide settings.
func (d Dirs) System() string { return filepath.Join(d.SystemRoot, "trust") }

// SystemLists is the folder of the allowlists that the whole machine follows.
func (d Dirs) SystemLists() string { return filepath.Join(d.System(), "allowlists") }

// Paths is a set of clean, absolute paths. A folder stands for all that is below it.
type Paths []string

// Has reports whether the absolute path is in the set or lies below a member.
func (p Paths) Has(path string) bool {
	return slices.ContainsFunc(p, func(member string) bool { return Within(member, path) })
}

// OrCurrent returns d, or the current folders if d is the zero value.
func (d Dirs) OrCurrent() (Dirs, error) {
	if d != (Dirs{}) {
		return d, nil
	}
	return Current()
}

// Current returns the folders that the environment names.
func Current() (Dirs, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Dirs{}, fmt.Errorf("cannot find your home folder: %w; set it and try again", err)
	}
	if !filepath.IsAbs(home) {
		return Dirs{}, fmt.Errorf("your home folder %q is not an absolute path; correct HOME and try again", home)
	}
	d := Below(home)
	for _, v := range []struct {
		name string
		dir  *string
	}{{"XDG_CONFIG_HOME", &d.ConfigHome}, {"XDG_STATE_HOME", &d.StateHome}, {"XDG_DATA_HOME", &d.DataHome}} {
		value := os.Getenv(v.name)
		if value == "" {
			continue
		}
		// A relative value would follow the current folder into the workspace.
		if !filepath.IsAbs(value) {
			return Dirs{}, fmt.Errorf("%s=%q is not an absolute path; correct or unset it", v.name, value)
		}
		*v.dir = filepath.Clean(value)
	}
	return d, nil
}

// Below returns this system's usual folders for a home folder.
func Below(home string) Dirs {
	home = filepath.Clean(home)
	if runtime.GOOS == "windows" {
		local := filepath.Join(home, "AppData", "Local")
		return Dirs{home, filepath.Join(home, "AppData", "Roaming"), local, local, programData()}
	}
	local := filepath.Join(home, ".local")
	return Dirs{home, filepath.Join(home, ".config"), filepath.Join(local, "state"), filepath.Join(local, "share"), "/etc"}
}

// CheckOutside fails if any of the folders lies in the workspace at the canonical path root.
func (d Dirs) CheckOutside(root string) error {
	if d.OwnsWorkspace(root) {
		return nil
	}
	for _, v := range [][2]string{
		{"HOME", d.Home}, {"XDG_CONFIG_HOME", d.Config()}, {"XDG_STATE_HOME", d.State()}, {"XDG_DATA_HOME", d.Data()},
	} {
		if Within(root, v[1]) || Within(root, Canonical(v[1])) {
			return fmt.Errorf("%s puts %s inside the workspace %s, where the repository could write it; point it elsewhere", v[0], v[1], root)
		}
	}
	return nil
}

// OwnsWorkspace reports whether root is the home folder itself, or holds the account's real one.
// The user's files are then inside the workspace by right.
func (d Dirs) OwnsWorkspace(root string) bool {
	home := Canonical(d.Home)
	if home == root {
		return true
	}
	if !Within(root, home) {
		return false
	}
	account, err := user.Current()
	return err == nil && Canonical(account.HomeDir) == home && accountIsListed(account)
}

// accountIsListed guards against user.Current's fallback, which takes the home folder from HOME.
func accountIsListed(account *user.User) bool {
	listed, err := user.LookupId(account.Uid)
	return err == nil && listed.HomeDir == account.HomeDir
}

// Canonical resolves the links in as much of an absolute path as exists.
func Canonical(path string) string {
	resolved, err := inputs.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(Canonical(parent), filepath.Base(path))
}

// Within reports whether path is dir or lies below it. Both must be clean and absolute.
func Within(dir, path string) bool {
	if runtime.GOOS != "linux" {
		dir, path = strings.ToLower(dir), strings.ToLower(path)
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator)))
	return path == dir || ok && rest != "" && rest[0] == filepath.Separator
}

// Overlapping returns one of the gate's own folders that a canonical path holds or lies in, or "".
func (d Dirs) Overlapping(path string) string {
	for _, folder := range []string{d.Config(), d.State(), d.Data()} {
		if folder = Canonical(folder); Within(path, folder) || Within(folder, path) {
			return folder
		}
	}
	return ""
}
