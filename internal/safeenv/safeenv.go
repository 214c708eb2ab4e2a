// Package safeenv finds programs, and builds environments, that a workspace cannot influence.
package safeenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
)

// Workspace is the canonical path of the folder to stay out of. The empty value excludes nothing.
type Workspace string

// Of returns the workspace at root. A home folder excludes nothing: the user's own tools live there.
func Of(dirs userdir.Dirs, root string) Workspace {
	if root == "" || dirs.OwnsWorkspace(root) {
		return ""
	}
	return Workspace(root)
}

// Holds reports whether an absolute path lies in the workspace, or leads there.
func (w Workspace) Holds(path string) bool {
	return w != "" && filepath.IsAbs(path) &&
		(userdir.Within(string(w), filepath.Clean(path)) || userdir.Within(string(w), userdir.Canonical(filepath.Clean(path))))
}

// Path drops from a PATH value the folders that are relative or in the workspace.
func (w Workspace) Path(path string) string {
	kept := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) || w.Holds(dir) })
	return strings.Join(kept, string(os.PathListSeparator))
}

// Look returns the absolute path of a program in the folders of path that lie outside the workspace.
func (w Workspace) Look(program, path string) (string, error) {
	for _, dir := range filepath.SplitList(w.Path(path)) {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil && !w.Holds(found) {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH outside the workspace; install it and try again", program)
}

// Get returns a variable's value in env.
func Get(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if key, value, _ := strings.Cut(entry, "="); key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// ToolEnvironment is env for a package manager: the user's settings, less whatever came from the workspace.
func (w Workspace) ToolEnvironment(env []string) []string {
	// A package script gets the settings of the project's .npmrc as variables.
	underScript := Get(env, "npm_execpath") != "" || Get(env, "npm_config_local_prefix") != ""
	var kept []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		switch upper := strings.ToUpper(name); {
		case upper == "PATH":
			kept = append(kept, name+"="+w.Path(value))
		case underScript && (strings.HasPrefix(name, "npm_") || upper == "NODE_OPTIONS"):
		case slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "PWD"}, upper):
		case w.mentioned(value):
		default:
			kept = append(kept, entry)
		}
	}
	return kept
}

// mentioned reports whether a value is, or holds, a path in the workspace.
func (w Workspace) mentioned(value string) bool {
	return w != "" && (w.Holds(value) || strings.Contains(value, string(w)+string(filepath.Separator)) ||
		slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return r == os.PathListSeparator || r == ' ' || r == '=' }), w.Holds))
}

// basics are the variables that any program needs: who and where the user is, locale, temporary
// folders, proxies and certificate authorities. The last two rows are for Windows.
const basics = `HOME USER LOGNAME LANG LANGUAGE TZ TERM TMPDIR TMP TEMP
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
	SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT PROGRAMFILES PROGRAMDATA
	USERPROFILE USERNAME HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA`

// Scrub keeps only the basic variables of env and the named ones.
func Scrub(env, named []string) []string {
	basic := strings.Fields(basics)
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(basic, strings.ToUpper(name)) && !strings.HasPrefix(name, "LC_") && !slices.Contains(named, name)
	})
}

// IsSession reports whether a variable tells a program about the user's desktop, shell or folders. A package
// manager does not get these, since some choose its settings.
func IsSession(name string) bool {
	session := []string{"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "SHELL", "COLORTERM", "NO_COLOR"}
	return strings.HasPrefix(name, "XDG_") || slices.Contains(session, name)
}

// ForServer is Scrub for a server or hook. It keeps the session's variables too.
func ForServer(env, named []string) []string {
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); IsSession(name) {
			named = append(slices.Clip(named), name)
		}
	}
	return Scrub(env, named)
}
