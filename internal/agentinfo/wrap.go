package agentinfo

// Wrap says how an agent is made to start a server or hook through the gate, with no edit to the repository.
// The zero value means that it cannot be.
type Wrap struct {
	Form WrapForm
	// Flag, Variable and Key are as the form says.
	Flag, Variable, Key string
	// Files are the endings of the config files whose entries it reaches.
	Files []string
	// Tokens are those that would mean something else in Variable than in a project's file.
	Tokens []string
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
