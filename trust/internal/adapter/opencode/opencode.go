package opencode

import (
	"path/filepath"
	"runtime"

	"github.com/trustgate/trustgate/trust/internal/adapter"
)

// Adapter is OpenCode.
var Adapter = &adapter.Adapter{
	Name:    string(openCode),
	Nested:  []string{"agents.md", "claude.md", "context.md"},
	Project: func(s *adapter.Scan) { loader{Scan: s, fork: openCode}.project() },
	User:    func(s *adapter.Scan) { loader{Scan: s, fork: openCode}.user() },
	Merge:   Merge,
	Tables:  []*adapter.Table{openCodeConfig, terminal},
	Own:     func(env adapter.Env) []string { return openCode.own(env) },
}

// Kilo is the Kilo Code CLI.
var Kilo = &adapter.Adapter{
	Name:    string(kilo),
	Nested:  []string{"agents.md", "claude.md", "context.md"},
	Project: func(s *adapter.Scan) { loader{Scan: s, fork: kilo}.project() },
	User:    func(s *adapter.Scan) { loader{Scan: s, fork: kilo}.user() },
	Merge:   func(user, project []adapter.Item) adapter.Settings { return kilo.merge(user, project) },
	Tables:  []*adapter.Table{kiloConfig, terminal, legacyServers},
	Own:     func(env adapter.Env) []string { return kilo.own(env) },
}

// fork is one of the two programs, by the name that it gives its folders.
type fork string

const (
	openCode fork = "opencode"
	kilo     fork = "kilo"
)

func (f fork) variable(suffix string) string {
	if f == kilo {
		return "KILO_" + suffix
	}
	return "OPENCODE_" + suffix
}

// folderNames are the config folders that one directory can hold, weakest first.
func (f fork) folderNames() []string {
	if f == kilo {
		return []string{".kilocode", ".kilo"}
	}
	return []string{".opencode"}
}

// fileNames are the config files in a config folder, weakest first.
func (f fork) fileNames() []string {
	if f == kilo {
		return []string{"kilo.jsonc", "kilo.json", "opencode.jsonc", "opencode.json"}
	}
	return []string{"opencode.json", "opencode.jsonc"}
}

// base returns the program's folder in an XDG base folder. It follows XDG on Windows too, where we do not.
func (f fork) base(env adapter.Env, ours, variable, fallback string) string {
	if runtime.GOOS == "windows" {
		ours = env.Path(variable, fallback)
	}
	return filepath.Join(ours, string(f))
}

func (f fork) configDir(env adapter.Env) string {
	return f.base(env, env.ConfigHome, "XDG_CONFIG_HOME", ".config")
}

func (f fork) dataDir(env adapter.Env) string {
	return f.base(env, env.DataHome, "XDG_DATA_HOME", ".local/share")
}

func (f fork) stateDir(env adapter.Env) string {
	return f.base(env, env.StateHome, "XDG_STATE_HOME", ".local/state")
}

func (f fork) managedDir(env adapter.Env) string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/" + string(f)
	}
	return filepath.Join(env.SystemRoot, string(f))
}

func (f fork) own(env adapter.Env) []string {
	paths := []string{f.configDir(env), f.managedDir(env), env.Path(f.variable("CONFIG")), env.Path(f.variable("CONFIG_DIR"))}
	names := append(f.folderNames(), ".agents/skills")
	if f == kilo {
		names = append(names, modesFile)
	}
	for _, name := range names {
		paths = append(paths, filepath.Join(env.Home, name))
	}
	return paths
}
