package agentinfo

// Extensions says where the user's own extensions are, besides the servers that the agent's reader finds in the user's
// config. Paths are spelled as in a manifest.
type Extensions struct {
	// Servers and Marketplaces are objects that hold one under each name, and Packages are lists of plugins to load.
	Servers, Marketplaces, Packages []Section
	// Plugins are patterns for the folders of installed plugins and extensions. A plugin is named by what the stars
	// match, last first. A last step of {version} is a folder whose name changes with each update.
	Plugins []string
	// Record is the format in which the agent names further folders of plugins, and RecordIn the folder that holds it.
	Record   Record
	RecordIn string
	// Skills are folders with a folder for each skill. BundledSkills is the one in there that the agent itself ships.
	Skills        []string
	BundledSkills string
	// Code are patterns for other files and folders that it loads as code.
	Code []string
	// Editing are the commands, by their first two words, that add and remove extensions and start none.
	Editing []string
}

// Section is a top-level key of one of the user's files, which is JSON unless its name ends in .toml. An empty key
// stands for the whole file.
type Section struct{ File, Key string }

// Record is a way to keep a list of installed plugins.
type Record int

// The records.
const (
	ClaudeRecord  Record = iota + 1 // installed_plugins.json and known_marketplaces.json
	CopilotRecord                   // installedPlugins in config.json
)
