package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

// Manifest describes one agent. Its slices may be shared, so do not change them. Fields may be added.
type Manifest struct {
	// Name is the value of --agent that judges it.
	Name string
	// File is where the manifest was read from, and Digest the SHA-256 of its bytes. Both are empty if it is built in.
	File, Digest string
	// Commands are the names that it has on PATH, the usual one first.
	Commands []string
	// Packages are its npm packages, by which a wrapper such as npx names it.
	Packages []string
	// Variables move the user's own config. It is an error for one to point into the workspace. Parse adds those
	// that the manifest's paths name.
	Variables []string
	// Env holds NAME=VALUE pairs that keep its work in the process that the gate starts, where it can be paused.
	Env []string

	// Config and Files are what it loads from a project. They are empty for a built-in agent whose loading needs Go.
	Config []Config
	Files  []Files

	Arguments Arguments
	Restrict  Restrict
	Seal      Seal

	// Internal is for this module's own packages.
	Internal agentinfo.Facts
}

// Config is a file of settings. Key by key, the project's value replaces the user's, and sets are joined.
type Config struct {
	Path string
	// Format is json, jsonc, toml or yaml. Parse takes it from the path's extension if the manifest names none.
	Format string
	// User is the user's own file of these settings, if there is one.
	User string
	Keys []Key
}

// Key says what some keys of a config file can do.
type Key struct {
	// Paths are dotted. A * stands for any one name, and \. for a dot within a name. In TOML, a key's name is its path.
	Paths []string
	// Kind is inert, permission, redirect, instructions, code or unknown. An inert key is always free. Without Order
	// or Set, any other needs review when it is new or changed, and a permission also when it is removed.
	Kind string
	// Type is string, boolean, number, integer, array or object. A value of another type needs review.
	Type string
	// Order lists the values, tightest first, and Default is the one that holds when no file sets the key.
	Order   []string
	Default string
	// Set marks a list of strings: "guards" if each forbids something, and "grants" if each allows something.
	Set string
	// Replace means that the project's set replaces the user's.
	Replace bool
	// Command, Args, Env and URL name the fields of a code key's value that say what it starts or connects to.
	Command, Args, Env, URL string
	// Role is server, hook or plugin, which an allowlist's `covers` goes by. With Command or URL, it is server by default.
	Role string
}

// Files are other files that the agent loads.
type Files struct {
	// Globs match in any letter case. A * is any part of a name, and ** any number of folders. TOML has one, as glob.
	Globs []string
	// Kind is as in Key, and holds for each file as a whole. Code covers what it imports. Where globs overlap, the
	// worst kind counts, except that unknown takes only the files that no other glob does.
	Kind string
	// Role is as in Key.
	Role string
	// Imports means that the agent follows @path in these instructions.
	Imports bool
	// ReadAs takes the place of Kind for files in a format that agents share: "skill" for SKILL.md, "mcp" for
	// .mcp.json, "ignore" for a list of paths that are hidden from the model, and "dotenv". Built-in agents have more.
	ReadAs string
}

// Arguments says which parts of the agent's command line change what it loads. A name without a leading dash is a
// subcommand. Where a command line can be read in two ways, the folders of both readings are checked.
type Arguments struct {
	// Subcommands matter where a bare word would otherwise be a folder or a prompt.
	Subcommands []string
	// Switches take no value, and Values take one that does not concern the gate.
	Switches, Values []string
	// Folder names the folder to work in, and Folders further ones that it loads from.
	Folder, Folders []string
	// PositionalFolder means that the first bare word is the folder to work in.
	PositionalFolder bool
	// MovesIn lists the subcommands in which a folder argument replaces the current folder. The empty string stands
	// for no subcommand. Elsewhere both folders are checked. With PositionalFolder, only the first Folder flag moves
	// a subcommand.
	MovesIn []string
	// Config names a file or folder of config, Configs several, and UserConfig the file that replaces the user's own.
	Config, Configs, UserConfig []string
	// Checkout makes it check out files and load those, Server lets clients choose the folder, and Elsewhere hands the
	// work to a process that the gate did not start.
	Checkout, Server, Elsewhere []string
}

// Restrict is the agent's own way to start without project files, for `trust run --restricted`.
type Restrict struct {
	// Args and Env are added to its command line and environment.
	Args, Env []string
	// Subcommands are those in which that works, besides none.
	Subcommands []string
	// Ignores are the paths that it then does not load, in any folder. A folder's ends in a slash, and one that holds
	// only at the workspace's root starts with a slash.
	Ignores []string
}

// Seal says what `trust run --seal` makes read-only, besides the files that were judged.
type Seal struct {
	// Folders are the names of a project's folders that hold nothing but agent config.
	Folders []string
	// ReadOnly are the user's own paths that can run code or loosen a rule. They are never items, so an agent that
	// could write them would need no approval. Those in Reserve are also made if they are absent. A folder's path ends
	// in a slash.
	ReadOnly, Reserve []string
}
