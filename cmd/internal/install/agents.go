package install

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/watch/run"
)

//go:embed plugin.js
var pluginSource string

// agent says where one agent's shims and hooks go.
type agent struct {
	name string
	// place is the user's config folder or file, which changeHooks receives. Both are nil for an agent without hooks.
	place       func(Setup) string
	changeHooks func(p *Plan, place string) error
	// off returns what in the user's own config keeps hooks from running, if anything.
	off func(place string) string
	// gaps are the ways of using this agent that neither the shim nor the hook covers before load.
	gaps []string
}

func agents() []agent {
	const hooksOff = "a project can switch the hook off; only the shim catches that"
	return []agent{
		{
			name: "kilo", place: inConfigHome("kilo"), changeHooks: changePlugin,
			gaps: []string{"the editor extensions, and folders that `kilo serve` opens later, load project code before the plugin"},
		},
		{
			name: "opencode", place: inConfigHome("opencode"), changeHooks: changePlugin,
			gaps: []string{"the desktop app, and folders that `opencode serve` opens later, load project code before the plugin"},
		},
		{
			name: "codewhale", place: codewhaleConfig, changeHooks: changeCodewhale, off: codewhaleOff,
			gaps: []string{"`codewhale exec`, the app server and fleet workers call no hooks"},
		},
		{name: "kortix", gaps: []string{"it runs in a remote sandbox; judge its config with `trust diff` before it is merged"}},
		{name: "kilin", gaps: []string{"it has no hooks; the agents that it starts go through their own shims, and `trust check` judges its workflows"}},
		{
			name: "claude", place: inHome("CLAUDE_CONFIG_DIR", ".claude"), changeHooks: changeClaude, off: claudeOff,
			gaps: []string{"the editor extensions, the desktop app and the SDK start project hooks and servers before ours", hooksOff},
		},
		{
			name: "codex", place: inHome("CODEX_HOME", ".codex"), changeHooks: changeCodex, off: codexOff,
			gaps: []string{"the editor extension and the app start project servers before the hook", hooksOff},
		},
		{
			name: "gemini", place: geminiFolder, changeHooks: changeGemini, off: geminiOff,
			gaps: []string{"started without the shim, it runs project commands and servers before the hook", hooksOff},
		},
		{
			name: "cursor", place: inHome("", ".cursor"), changeHooks: changeCursor,
			gaps: []string{
				"the editor runs project hooks and tasks before ours",
				"a project hook's allow may outrank our block",
			},
		},
		{
			name: "copilot", place: inHome("COPILOT_HOME", ".copilot"), changeHooks: changeCopilot, off: copilotOff,
			gaps: []string{"VS Code starts project servers and tasks before the hook", hooksOff},
		},
	}
}

// Agents lists the agents that have something to install.
func Agents() []string {
	var names []string
	for _, a := range agents() {
		if a.changeHooks != nil {
			names = append(names, a.name)
		}
	}
	return names
}

// choose returns the named agents, or all that have something to install.
func choose(names []string) ([]agent, error) {
	known := Agents()
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fault.New(fault.Usage, "there is no shim or hook for %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	if len(names) == 0 {
		names = known
	}
	return slices.DeleteFunc(agents(), func(a agent) bool { return !slices.Contains(names, a.name) }), nil
}

// has reports whether the agent seems to be used on this machine.
func (s Setup) has(a agent) bool {
	usesVSCode := a.name == "copilot" && s.realProgram("code") != ""
	return usesVSCode || a.place != nil && exists(a.place(s)) ||
		slices.ContainsFunc(s.commands(a), func(command string) bool { return s.realProgram(command) != "" })
}

func (a agent) allCommands() []string { return run.Commands(a.name) }

// commands returns the names that get a shim. Cursor's `agent` may well be some other program's name.
func (s Setup) commands(a agent) []string {
	return slices.DeleteFunc(a.allCommands(), func(command string) bool {
		return command == "agent" && !sameFile(s.realProgram(command), s.realProgram("cursor-agent"))
	})
}

func (a agent) switchedOff(s Setup) string {
	if a.off == nil {
		return ""
	}
	return a.off(a.place(s))
}

func inHome(variable, name string) func(Setup) string {
	return func(s Setup) string { return cmp.Or(s.path(variable), filepath.Join(s.Dirs.Home, name)) }
}

func inConfigHome(name string) func(Setup) string {
	return func(s Setup) string { return filepath.Join(s.Dirs.ConfigHome, name) }
}

func geminiFolder(s Setup) string {
	return filepath.Join(cmp.Or(s.path("GEMINI_CLI_HOME"), s.Dirs.Home), ".gemini")
}

func codewhaleConfig(s Setup) string {
	if path := cmp.Or(s.path("CODEWHALE_CONFIG_PATH"), s.path("DEEPSEEK_CONFIG_PATH")); path != "" {
		return path
	}
	path := filepath.Join(inHome("CODEWHALE_HOME", ".codewhale")(s), "config.toml")
	// A new file would hide the one under the older name.
	if legacy := filepath.Join(s.Dirs.Home, ".deepseek", "config.toml"); s.path("CODEWHALE_HOME") == "" && !exists(path) && exists(legacy) {
		return legacy
	}
	return path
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

// changeClaude passes arguments and no shell line, since a project can name a program to run in place of every shell line.
func changeClaude(p *Plan, folder string) error {
	return p.changeJSON(filepath.Join(folder, "settings.json"), jsonHooks{
		agent: "claude", events: []string{"SessionStart", "UserPromptSubmit", "PreToolUse", "ConfigChange"}, grouped: true,
		handler: handler{Type: "command", Command: p.setup.Program, Args: p.setup.hookArgs("claude"), Timeout: hookTimeout},
	})
}

func changeGemini(p *Plan, folder string) error {
	return p.changeJSON(filepath.Join(folder, "settings.json"), jsonHooks{
		agent: "gemini", events: []string{"SessionStart", "BeforeAgent", "BeforeTool"}, grouped: true,
		handler: handler{Type: "command", Name: hookName, Command: p.setup.hookLine("gemini"), Timeout: hookTimeout * 1000},
	})
}

func changeCursor(p *Plan, folder string) error {
	return p.changeJSON(filepath.Join(folder, "hooks.json"), jsonHooks{
		agent: "cursor", events: []string{"beforeSubmitPrompt", "preToolUse"}, versioned: true,
		handler: handler{Command: p.setup.hookLine("cursor"), Timeout: hookTimeout, FailClosed: true},
	})
}

// changeCopilot writes the keys of both the CLI and VS Code, and the event names that both know.
func changeCopilot(p *Plan, folder string) error {
	line := p.setup.hookLine("copilot")
	return p.changeJSON(filepath.Join(folder, "hooks", "trust.json"), jsonHooks{
		agent: "copilot", events: []string{"SessionStart", "UserPromptSubmit", "PreToolUse"}, versioned: true,
		handler: handler{Type: "command", Command: line, Bash: line, Timeout: hookTimeout, TimeoutSec: hookTimeout},
	})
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
