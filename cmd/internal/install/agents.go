package install

import (
	_ "embed"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/fault"
	manifests "github.com/trustgate/trustgate/trust/agents"
)

//go:embed plugin.js
var pluginSource string

// agent is a manifest with the code that its Install.Writer names.
type agent struct {
	manifest *manifests.Manifest
	name     string
	// changeHooks is nil for an agent without hooks.
	changeHooks func(p *Plan, place string) error
	// changeHooksFile writes the same hooks into another JSON file, such as a managed one.
	changeHooksFile func(p *Plan, path string) error
	// off returns what in the user's own config keeps hooks from running, if anything.
	off  func(place string) string
	gaps []string
}

func agentOf(m *manifests.Manifest) agent {
	facts := m.Internal.Install
	a := agent{manifest: m, name: m.Name, gaps: facts.Gaps}
	// inFile writes a hook into the agent's JSON file of hooks.
	inFile := func(hooks jsonHooks, entry func(Setup) handler) func(*Plan, string) error {
		a.changeHooksFile = func(p *Plan, path string) error {
			hooks.agent, hooks.events, hooks.handler = m.Name, facts.Events, entry(p.setup)
			return p.changeJSON(path, hooks)
		}
		return func(p *Plan, folder string) error {
			return a.changeHooksFile(p, filepath.Join(folder, filepath.FromSlash(facts.File)))
		}
	}
	switch facts.Writer {
	case "plugin":
		a.changeHooks = changePlugin
	case "codewhale":
		a.changeHooks, a.off = changeCodewhale, codewhaleOff
	case "codex":
		a.changeHooks, a.off = func(p *Plan, folder string) error { return changeCodex(p, m, folder) }, codexOff
	case "claude":
		// Arguments and no shell line, since a project can name a program to run in place of every shell line.
		a.off, a.changeHooks = claudeOff, inFile(jsonHooks{grouped: true}, func(s Setup) handler {
			return handler{Type: "command", Command: s.Program, Args: s.hookArgs(m.Name), Timeout: hookTimeout}
		})
	case "gemini":
		a.off, a.changeHooks = geminiOff, inFile(jsonHooks{grouped: true}, func(s Setup) handler {
			return handler{Type: "command", Name: hookName, Command: s.hookLine(m.Name), Timeout: hookTimeout * 1000}
		})
	case "cursor":
		a.changeHooks = inFile(jsonHooks{versioned: true}, func(s Setup) handler {
			return handler{Command: s.hookLine(m.Name), Timeout: hookTimeout, FailClosed: true}
		})
	case "copilot":
		// These are the keys of both the command line and VS Code.
		a.off, a.changeHooks = copilotOff, inFile(jsonHooks{versioned: true}, func(s Setup) handler {
			line := s.hookLine(m.Name)
			return handler{Type: "command", Command: line, Bash: line, Timeout: hookTimeout, TimeoutSec: hookTimeout}
		})
	}
	return a
}

// agentsOf returns the agents that have something to install or to report.
func agentsOf(known []*manifests.Manifest) (list []agent) {
	for _, m := range known {
		if len(m.Commands) > 0 || len(m.Internal.Install.Gaps) > 0 {
			list = append(list, agentOf(m))
		}
	}
	return list
}

// agents returns the built-in agents and those of installed manifests. With an error, it returns the built-in ones.
func (s Setup) agents() ([]agent, error) {
	known, err := manifests.Load(manifests.Options{Internal: &checking.Options{Dirs: s.Dirs}})
	if err != nil {
		known = manifests.Builtin()
	}
	return agentsOf(known), err
}

// Agents lists the built-in agents that have something to install.
func Agents() []string { return installable(agentsOf(manifests.Builtin())) }

func installable(list []agent) (names []string) {
	for _, a := range list {
		if len(a.manifest.Commands) > 0 {
			names = append(names, a.name)
		}
	}
	return names
}

// choose returns the named agents, or all that have something to install.
func choose(list []agent, names []string) ([]agent, error) {
	known := installable(list)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fault.New(fault.Usage, "there is no shim or hook for %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	if len(names) == 0 {
		names = known
	}
	return slices.DeleteFunc(list, func(a agent) bool { return !slices.Contains(names, a.name) }), nil
}

// has reports whether the agent seems to be used on this machine.
func (s Setup) has(a agent) bool {
	editor := a.manifest.Internal.Install.Editor
	return editor != "" && s.realProgram(editor) != "" || a.changeHooks != nil && exists(a.place(s)) ||
		slices.ContainsFunc(s.commands(a), func(command string) bool { return s.realProgram(command) != "" })
}

// commands returns the names that get a shim. One that is shared gets it only if it is this agent's here.
func (s Setup) commands(a agent) []string {
	commands := a.manifest.Commands
	return slices.DeleteFunc(slices.Clone(commands), func(command string) bool {
		return command == a.manifest.Internal.Install.SharedCommand && !sameFile(s.realProgram(command), s.realProgram(commands[0]))
	})
}

func (a agent) switchedOff(s Setup) string {
	if a.off == nil {
		return ""
	}
	return a.off(a.place(s))
}

// place is the user's config folder or file that holds the hook.
func (a agent) place(s Setup) string {
	facts := a.manifest.Internal.Install
	place := s.Dirs.Expand(facts.Place, s.path)
	// A new file would hide the one under the older name.
	moved := slices.ContainsFunc(a.manifest.Variables, func(name string) bool {
		return strings.Contains(facts.Place, name) && s.path(name) != ""
	})
	if older := s.Dirs.Expand(facts.OlderPlace, s.path); older != "" && !moved && !exists(place) && exists(older) {
		return older
	}
	return place
}

// changePlugin never touches the config files: any key in Kilo's makes its first run allow every shell command.
func changePlugin(p *Plan, folder string) error {
	command, err := marshal(append([]string{p.setup.Program}, p.setup.hookArgs(p.owner)...), "", "")
	if err != nil {
		return err
	}
	source := strings.NewReplacer("__COMMAND__", command, "__TIMEOUT__", strconv.Itoa(hookTimeout*1000)).Replace(pluginSource)
	return p.changeOwnFile(filepath.Join(folder, "plugin", hookName+".js"), "a plugin that asks `trust hook` before prompts and tool calls", "// trustgate plugin", source)
}

// jsonSetting reads one value from a JSON file, and reports whether it is there.
func jsonSetting(path string, target any, place ...string) bool {
	text, _, _ := readText(path)
	f, err := parseJSON(text)
	return err == nil && f.decode(target, place...)
}

// tomlIsFalse reports whether a TOML file sets section.key to false.
func tomlIsFalse(path, section, key string) bool {
	text, _, _ := readText(path)
	var config map[string]any
	if decodeTOML(text, &config) != nil {
		return false
	}
	values, _ := config[section].(map[string]any)
	return values[key] == false
}

func claudeOff(folder string) string {
	path := filepath.Join(folder, "settings.json")
	if text, _, _ := readText(path); !isBlank(text) && !json.Valid([]byte(decode.TrimBOM(text))) {
		return "Claude Code ignores all of " + path + " while it has comments or trailing commas; take them out"
	}
	return copilotOff(folder)
}

func copilotOff(folder string) string {
	path, disabled := filepath.Join(folder, "settings.json"), false
	if jsonSetting(path, &disabled, "disableAllHooks") && disabled {
		return "no hook runs until you remove disableAllHooks from " + path
	}
	return ""
}

func geminiOff(folder string) string {
	path := filepath.Join(folder, "settings.json")
	var enabled bool
	var disabled []string
	if jsonSetting(path, &enabled, "hooksConfig", "enabled") && !enabled ||
		jsonSetting(path, &disabled, "hooksConfig", "disabled") && slices.Contains(disabled, hookName) {
		return "hooksConfig in " + path + " switches the hook off; remove that setting"
	}
	return ""
}

func codexOff(folder string) string {
	if path := filepath.Join(folder, "config.toml"); tomlIsFalse(path, "features", "hooks") || tomlIsFalse(path, "features", "codex_hooks") {
		return "no hook runs until you remove features.hooks = false from " + path
	}
	return ""
}

func codewhaleOff(path string) string {
	if tomlIsFalse(path, "hooks", "enabled") {
		return "no hook runs until you set hooks.enabled = true in " + path
	}
	return ""
}
