package agentinfo

// Wrap says how an agent is made to start a server or hook through the gate, with no edit to the repository.
// The zero value means that it cannot be.
type Wrap struct {
	Form WrapForm
	// Flag, Variable and Key are as the form says.
	Flag, Variable, Key string
	// Files are the endings of the config files whose entries it reaches.
	Files []string
}

// WrapForm is one way of doing so.
type WrapForm string

const (
	// ShellPrefix sets Variable, in settings given with Flag, to a program that gets each server's and shell hook's line.
	ShellPrefix WrapForm = "prefix"
	// ConfigFlags replaces the command of each server under Key, with Flag KEY.NAME.command=VALUE.
	ConfigFlags WrapForm = "flags"
	// ConfigVariable does the same with a JSON config in Variable.
	ConfigVariable WrapForm = "variable"
)

// WrapOf returns the way to wrap the built-in agent with this name.
func WrapOf(name string) Wrap {
	switch name {
	case "claude":
		return Wrap{Form: ShellPrefix, Flag: "--settings", Variable: "CLAUDE_CODE_SHELL_PREFIX", Files: []string{".json"}}
	case "codex":
		return Wrap{Form: ConfigFlags, Flag: "-c", Key: "mcp_servers", Files: []string{".toml"}}
	case "opencode":
		return Wrap{Form: ConfigVariable, Variable: "OPENCODE_CONFIG_CONTENT", Key: "mcp", Files: []string{".json", ".jsonc"}}
	case "kilo":
		return Wrap{Form: ConfigVariable, Variable: "KILO_CONFIG_CONTENT", Key: "mcp", Files: []string{".json", ".jsonc"}}
	}
	return Wrap{}
}
