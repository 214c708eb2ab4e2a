// Package agentinfo holds the part of an agent's manifest that only a built-in agent can have. Most of it names
// Go code, or describes one program's quirk, so it is no part of the published format. The values are in
// trust/agents, beside the rest of each manifest.
package agentinfo

// Facts are the built-in part of a manifest. The zero value is that of a third party's agent.
type Facts struct {
	// Given means that the caller named the manifest's file, or one for the same agent.
	Given bool
	// Reader names the Go code that finds the agent's files and merges its settings, in
	// trust/internal/adapter/all. Without one, the manifest's Config and Files do.
	Reader string
	// Traced is the latest version whose loading `make trace` has held against that code. It is empty if none was.
	Traced string
	// CoveredBy names the agent whose approvals hold for this one, in a state that does not list it.
	CoveredBy string
	// ConfigNames are the usual names of the user's main config file, which --user-config replaces.
	ConfigNames []string
	// EditorSettings are the first parts of its editor extension's keys in .vscode/settings.json.
	EditorSettings []string

	Settings Settings
	Launch   Launch
	Pins     Pins
	Hook     Hook
	Install  Install

	Extensions Extensions
}

// Settings holds the quirks of the manifest's config files.
type Settings struct {
	// Defaults is a file of the system's that lies beneath the user's.
	Defaults string
	// VersionKey is the key under which the agent writes the format's version into a file, whenever it starts.
	// Versions are the values of it that we know, oldest first.
	VersionKey string
	Versions   []string
	// Renamed holds each top-level key of the oldest version, with the dotted path to which the agent moves it.
	Renamed [][2]string
}

// Launch holds the quirks of an agent's command line.
type Launch struct {
	// VersionFlag is the short form of --version, if that is not -v.
	VersionFlag string
	// ProfileFlags name a layer of the user's own config. Its file is ProfileFile, with the name in place of *.
	ProfileFlags []string
	ProfileFile  string
	// NoDaemonFlag keeps the full-screen interface, in the subcommands NoDaemonIn, from using a shared server.
	NoDaemonFlag string
	NoDaemonIn   []string
	// NoCheckout are the words after which a subcommand in Arguments.Checkout checks nothing out.
	NoCheckout []string
	// Anywhere are whole command lines, after the agent's name, that do the same in any folder. InPlace are those
	// that need the workspace, and were traced to load no code from it. A * stands for one name.
	Anywhere, InPlace []string
	// WorktreeFlags make a git worktree and work in it. The agent must take Claude Code's --init-only and --settings.
	WorktreeFlags []string
	// NeedsGitignore means that the agent exits if it can neither find nor write .gitignore in a config folder.
	NeedsGitignore bool
	// Settings are the flags that do what a setting does, so that an allowlist's deny of the setting binds them too.
	Settings []SettingFlag
}

// SettingFlag is a flag that sets the dotted Key: to Value, or if that is empty to the flag's own value.
type SettingFlag struct {
	Names      []string
	Key, Value string
	// Many means that the flag takes all the words that follow it, and lists within them.
	Many bool
	Form Form
}

// Form says what a flag's value is, where it is not simply that of a setting.
type Form int

// The forms.
const (
	Assignment Form = iota + 1 // KEY=VALUE, with the value in TOML
	Document                   // JSON, or a file that holds it
	Feature                    // the name of a switch below Key, which --disable turns off and any other flag on
)

// Pins says how far `trust run` can hold the agent to a package's pin.
type Pins struct {
	// Delegates means that it hands the project's files to another agent, which speaks for them if it is judged too.
	Delegates bool
	// Unenforced, if set, says why no pin is enforced.
	Unenforced string
	// Plugins means that its plugin packages can be served from the package store.
	Plugins bool
	// LoginShell means that it runs hooks in a login shell, which can reset PATH.
	LoginShell bool
	// Wrap is how its confined servers and hooks are started through the gate.
	Wrap Wrap
}

// Hook says how the agent calls `trust hook`.
type Hook struct {
	// Protocol names the way in which it hears a refusal, in cmd/internal/hook. It is empty if it has no hook.
	Protocol string
	// ShowsMessages means that it shows a systemMessage to the user.
	ShowsMessages bool
	// LooksLikeSuccess says where the agent does not let a block fail the command, or show its reason.
	LooksLikeSuccess string
	// StartVariable names the folder that it started in, for an agent whose reported folder follows its shell.
	StartVariable string
}

// Install says where the agent's hook goes.
type Install struct {
	// Writer names the code that edits the user's files, in cmd/internal/install. It is empty if it has no hook.
	Writer string
	// Place is the user's config folder, and File the file in it that holds hooks.
	Place, File string
	// OlderPlace is used while only that exists.
	OlderPlace string
	// ManagedHooks and ManagedServers are the files below /etc that hold an administrator's hooks and server rules.
	ManagedHooks, ManagedServers string
	// Events are those that the hook is installed for.
	Events []string
	// Editor is the command of an editor that runs the agent too.
	Editor string
	// SharedCommand is one of its commands that may well be another program's name.
	SharedCommand string
	// Gaps are the ways of using the agent that neither the shim nor the hook covers before load.
	Gaps []string
}
