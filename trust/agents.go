package trust

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/all"
)

// chooseAgents returns the adapters of the named agents. With no names it takes the user's default, and the agents of
// the manifests in files. Root is the workspace's.
func chooseAgents(dirs userdir.Dirs, root string, names, files []string) ([]*adapter.Adapter, error) {
	for _, file := range files {
		if err := checkManifestOutside(dirs, root, file); err != nil {
			return nil, err
		}
	}
	known, err := agents.Load(agents.Options{Files: files, Internal: &checking.Options{Dirs: dirs}})
	if err != nil {
		return nil, err
	}
	code, where := fault.Usage, ""
	if len(names) == 0 {
		chosen, err := settings.Load(dirs)
		if err != nil {
			return nil, err
		}
		names, code, where = chosen.Agents, fault.Settings, settings.Path(dirs)+": "
	}
	var chosen []*agents.Manifest
	for _, m := range known {
		if m.File != "" {
			if err := checkManifestOutside(dirs, root, m.File); err != nil {
				return nil, err
			}
		}
		if len(names) == 0 || slices.Contains(names, m.Name) || where != "" && m.Internal.Given {
			chosen = append(chosen, m)
		}
	}
	return all.For(chosen), checkAgentNames(known, names, code, where)
}

// checkAgentNames refuses a name that no manifest has. Where begins the message.
func checkAgentNames(known []*agents.Manifest, names []string, code fault.Code, where string) error {
	for _, name := range names {
		if agents.Named(known, name) == nil {
			var choices []string
			for _, m := range known {
				choices = append(choices, m.Name)
			}
			return fault.New(code, "%sunknown agent %q; choose from %s", where, name, strings.Join(choices, ", "))
		}
	}
	return nil
}

func checkManifestOutside(dirs userdir.Dirs, root, file string) error {
	path, err := filepath.Abs(file) //nolint:forbidigo // run anew for each repeat
	if err != nil {
		return fault.New(fault.Settings, "cannot find the manifest %s: %w", file, err)
	}
	if !controls(dirs, root, path) {
		return nil
	}
	return fault.New(fault.Settings, "%w", &agents.Error{File: path,
		Cause: "is inside the workspace, where the repository could write it; keep the manifest outside"})
}

// controls reports whether the workspace at root could write the file at an absolute path, or point a link on the way
// to it.
func controls(dirs userdir.Dirs, root, path string) bool {
	const maxLinks = 255
	links := 0
	var passes func(path string) bool
	passes = func(path string) bool {
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		if passes(parent) {
			return true
		}
		entry := filepath.Join(userdir.Canonical(parent), filepath.Base(path))
		target, err := inputs.Readlink(entry)
		if err != nil || userdir.Within(root, entry) {
			return userdir.Within(root, entry)
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(entry), target)
		}
		links++
		return links <= maxLinks && passes(target)
	}
	return (passes(path) || userdir.Within(root, userdir.Canonical(path))) && !dirs.OwnsWorkspace(root)
}

// checkUserConfig refuses user config that the repository could write, and returns the absolute path of file.
func checkUserConfig(env adapter.Env, root string, adapters []*adapter.Adapter, file string) (string, error) {
	inside := func(path string) bool { return path != "" && controls(env.Dirs, root, path) }
	refuse := func(by string, a *adapter.Adapter, path string) error {
		return fault.New(fault.Settings, "%s puts your own %s config at %s, inside the workspace, where the "+
			"repository could write it; point it elsewhere", by, a.Name, path)
	}
	for _, a := range adapters {
		for _, variable := range a.Manifest.Variables {
			if paths := env.Paths(variable); slices.ContainsFunc(paths, inside) {
				return "", refuse(variable, a, paths[slices.IndexFunc(paths, inside)])
			}
		}
		for _, config := range a.Manifest.Config {
			if a.Manifest.File != "" && config.User != "" && inside(env.Expand(config.User, env.Lookup)) {
				return "", refuse(a.Manifest.File, a, env.Expand(config.User, env.Lookup))
			}
		}
	}
	if file == "" {
		return "", nil
	}
	path, err := filepath.Abs(file) //nolint:forbidigo // run anew for each repeat
	if err == nil {
		_, err = os.Stat(path) //nolint:forbidigo // likewise
	}
	switch {
	case err != nil:
		return "", fault.New(fault.UserConfig, "cannot open %s: %w; name your own config file for the agent", file, statefile.Cause(err))
	case inside(path):
		return "", fault.New(fault.Settings, "%s is inside the workspace, so it cannot stand for your own config; name a file outside it", path)
	case len(adapters) > 1 && !slices.ContainsFunc(adapters, func(a *adapter.Adapter) bool { return takesConfig(a, path) }):
		return "", fault.New(fault.Usage, "cannot tell which agent %s is for; name it with --agent", file)
	}
	return path, nil
}

// takesConfig reports whether a file's name says that it is this agent's, and no other's.
func takesConfig(a *adapter.Adapter, path string) bool {
	name := filepath.Base(path)
	return slices.Contains(a.Manifest.Internal.ConfigNames, name) && strings.Contains(name, a.Name)
}

// manifestDigests identifies the third parties' manifests that a decision follows.
func (w *workspace) manifestDigests() (digests []string) {
	for _, a := range w.agents {
		if a.Manifest.Digest != "" {
			digests = append(digests, a.Manifest.Digest)
		}
	}
	return digests
}

// agent returns the judged agent of that name.
func (w *workspace) agent(name string) *loaded {
	return w.agents[slices.IndexFunc(w.agents, func(a *loaded) bool { return a.Name == name })]
}
