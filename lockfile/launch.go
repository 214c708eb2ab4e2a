package lockfile

import (
	"slices"
	"strings"
)

// Ecosystem says where a package comes from. The values are package URL types, but for Git.
type Ecosystem string

// The ecosystems that can be pinned.
const (
	NPM  Ecosystem = "npm"
	PyPI Ecosystem = "pypi"
	Go   Ecosystem = "golang"
	Git  Ecosystem = "git"
	OCI  Ecosystem = "oci"
)

// Launch is one use of a package that is fetched when it is needed.
type Launch struct {
	// Ecosystem and Name are empty when the package cannot be determined. For Git, Name is the URL.
	Ecosystem Ecosystem `json:"ecosystem,omitempty"`
	Name      string    `json:"name,omitempty"`
	// Spec is the version, range, tag or git ref that was asked for. It may be empty.
	Spec string `json:"spec,omitempty"`
	// Installer is NPM or PyPI for a git repository that holds such a package.
	Installer Ecosystem `json:"installer,omitempty"`
	// Extras are a Python package's optional features, and Python the interpreter that was asked for.
	Extras []string `json:"extras,omitempty"`
	Python string   `json:"python,omitempty"`
	// With are further packages of the same installer that are installed beside this one.
	With []string `json:"with,omitempty"`

	// Launcher is the command that fetches it, such as "npx" or "docker run", or else "plugin" or "repository".
	Launcher string `json:"launcher"`
	// Options are the words between a container launcher's program and the image.
	Options []string `json:"options,omitempty"`
	// Program is the package's command when the launch names one, and Args are its arguments.
	Program string   `json:"program,omitempty"`
	Args    []string `json:"args,omitempty"`

	// OwnCopy means that nothing is downloaded, as with `npx --no-install`. It needs no pin.
	OwnCopy bool `json:"ownCopy,omitempty"`
	// PrefersOwnCopy means that the launch is written the way one runs a dependency, as in `npx nx mcp`.
	PrefersOwnCopy bool `json:"prefersOwnCopy,omitempty"`
	// Unpinnable says why there can be no pin.
	Unpinnable string `json:"unpinnable,omitempty"`
	// Bypass says why a pin might not be obeyed, such as a command that sets its own PATH.
	Bypass string `json:"bypass,omitempty"`
	// ViaExec means that the command already goes through `trust exec`.
	ViaExec bool `json:"viaExec,omitempty"`
	// Registries are those that settings send the launcher to, other than the user's own for npm and uv. This
	// package reads no settings, so it leaves them empty.
	Registries []Registry `json:"registries,omitempty"`
}

// Registry is a registry or index that a setting asks for. A pin is only ever resolved from the user's own, so
// a package that would come from another gets none: the same name may mean another package there.
type Registry struct {
	// Scope limits it to the npm packages of one scope, such as "@acme".
	Scope string `json:"scope,omitempty"`
	// URL holds no credentials, and the user's variables in it are not expanded. It is empty if the setting
	// could not be read.
	URL string `json:"url,omitempty"`
	// Setting names the file or variable that asks for it.
	Setting string `json:"setting"`
}

// The launchers that are not commands.
const (
	PluginLauncher     = "plugin"
	RepositoryLauncher = "repository"
)

// Key names what has to be resolved. Launches with one key share one pin, whatever their launcher
// and arguments. It is empty when there can be no pin.
func (l Launch) Key() string {
	if l.Unpinnable != "" || l.OwnCopy || l.Name == "" {
		return ""
	}
	spec := l.Spec
	if spec == "latest" && l.Ecosystem != Git {
		spec = ""
	}
	key := string(l.Ecosystem) + ":" + l.nameWith(spec)
	if l.Installer != "" {
		key += " as " + string(l.Installer)
	}
	for _, other := range slices.Sorted(slices.Values(l.With)) {
		key += " with " + other
	}
	if l.Python != "" {
		key += " python " + l.Python
	}
	return key
}

// String names the package as it was asked for. The text is not escaped.
func (l Launch) String() string {
	if l.Name == "" {
		return "a package fetched by " + l.Launcher
	}
	return l.nameWith(l.Spec)
}

func (l Launch) nameWith(spec string) string {
	name := l.Name
	if len(l.Extras) > 0 {
		name += "[" + strings.Join(l.Extras, ",") + "]"
	}
	switch {
	case spec == "":
		return name
	case l.Ecosystem == Git:
		return name + "#" + spec
	case l.Ecosystem == OCI && !strings.Contains(spec, ":"):
		return name + ":" + spec
	case l.Ecosystem == PyPI && strings.ContainsAny(spec[:1], "<>=!~"):
		return name + spec
	}
	return name + "@" + spec
}

// Exact reports whether the launch names one version, commit or image digest.
func (l Launch) Exact() bool {
	switch l.Ecosystem {
	case NPM:
		return fullVersion(strings.TrimLeft(l.Spec, "=v"))
	case Go:
		return strings.HasPrefix(l.Spec, "v") && fullVersion(l.Spec[1:])
	case PyPI:
		version := strings.TrimPrefix(l.Spec, "==")
		return version != "" && isDigit(version[0]) && only(version, ".+!-_")
	case Git:
		return isCommit(l.Spec)
	case OCI:
		return strings.Contains(l.Spec, "sha256:")
	}
	return false
}

// refuse keeps the first reason why there can be no pin.
func (l *Launch) refuse(reason string) {
	if l.Unpinnable == "" {
		l.Unpinnable = reason
	}
}

// Plugin reads a plugin spec of OpenCode, Kilo or Kortix, which is an npm spec. It reports false for a path.
func Plugin(spec string) (Launch, bool) {
	if spec == "" || isPath(spec) {
		return Launch{}, false
	}
	launch := Launch{Launcher: PluginLauncher}
	launch.setNPM(spec)
	if launch.Ecosystem != NPM || launch.String() != spec {
		launch.Bypass = "the agent fetches an alias or a git plugin itself"
	}
	return launch, true
}

// Repository states a git source that the agent clones itself, such as a plugin marketplace. The
// source is a URL or a GitHub "owner/name". The ref is a branch, a tag, a commit or empty.
func Repository(source, ref string) Launch {
	launch := Launch{Launcher: RepositoryLauncher, Bypass: "the agent clones it itself"}
	url, inline, _ := strings.Cut(source, "#")
	if ref == "" {
		ref = inline
	}
	if expanded, ok := npmGitURL(url); ok {
		url = expanded
	}
	launch.setGit(url, ref)
	return launch
}
