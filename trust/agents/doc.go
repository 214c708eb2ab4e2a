// Package agents describes each coding agent in one place, its manifest: the commands that start it, the files that
// it loads, what each key in them can do, and how it is restricted and sealed.
//
// Start with [Load], which returns the built-in manifests and those of third parties, or with [Parse], which checks
// one file. To have an agent judged, name its manifest in trust.Options.Manifests, or install it as
// agents/NAME.toml in the user's or the system's settings folder.
//
// A manifest speaks only for its own agent: it cannot take a built-in agent's name, commands or packages, and nothing
// in it changes how another agent's items are judged. A key that it does not declare needs review.
//
// # Format
//
// A manifest is TOML, of at most 256 KiB. Its keys are the fields of [Manifest] in snake case, and any other key is an
// error. docs/manifest.schema.json is its JSON Schema.
//
//	schema = 1
//	name = "myagent"
//	commands = ["myagent"]
//
//	[[config]]
//	path = ".myagent/config.toml"
//	user = "~/.myagent/config.toml"
//
//	[config.keys]
//	theme = { kind = "inert", type = "string" }
//	approval = { kind = "permission", order = ["ask", "auto"], default = "ask" }
//	deny = { kind = "permission", set = "guards" }
//	"servers.*" = { kind = "code", command = "command", args = "args", env = "env", url = "url" }
//
//	[[files]]
//	glob = ".myagent/plugins/**"
//	kind = "code"
//
// A project's path is relative, with forward slashes, and is looked for in each folder from the workspace's root down
// to the start folder. A user's path is absolute, or starts with ~, ${NAME} or ${NAME:-FALLBACK}.
//
// Where two manifests have one name, the system's beats one that is named for a call, and that beats the user's. One
// inside the workspace is an error, and so is one reached through a link there. A bad one stops every decision, with
// its file, line and cause. After a change to `order`, `default`, `set` or `user`, those keys are compared with the
// user's config again, and one that loosens it needs a new approval. A manifest cannot describe an installed hook, or
// files above the workspace's root.
//
// # Config files
//
// A `[[config]]` has a `path`, and may have a `format` (`json`, `jsonc`, `toml` or `yaml`) and a `user` file. Key by
// key, the project's value replaces the user's, and sets are joined.
//
// In `[config.keys]`, a name is a dotted path in quotes, in which `*` is any one name. An undeclared key, or a value
// of another `type`, is `unknown` and needs review. So is a repeated key, and an undeclared field makes a command
// `open`.
//
// Each declaration lets this pass without review:
//
//   - `kind = "inert"`: any value of its `type`, unless it names a variable or holds hidden characters.
//   - `kind = "permission"` or `"redirect"`, with `order` and `default`: a value no later in the order than the
//     user's, or than the approved one.
//   - The same with `set = "guards"`: more entries. With `replace = true`, only if the user's are among them.
//   - The same with `set = "grants"`: fewer entries.
//   - `kind = "permission"` alone, or `role = "hook"`: nothing. Its removal needs review too.
//   - `kind = "code"`, `"redirect"` or `"instructions"`: its removal.
//
// A `code` key covers the scripts that it runs. `command`, `args`, `env` and `url` name the fields of an entry, which
// is a server unless `role` says `hook` or `plugin`. Without them the value is a command, or with `role = "plugin"` a
// list of paths.
//
// # Other files
//
// A `[[files]]` has a `glob`, in which `*` is part of a name and `**` any folders, and a `kind` for each file as a
// whole. Start the glob with `**/` for a file that also loads from below the start folder. Where globs overlap, the
// worst kind counts, but `unknown` takes only what is left: use it for the rest of your folder. In place of `kind`,
// `read_as` names a format that agents share: `skill`, `mcp`, `ignore` or `dotenv`.
//
// # Starting the agent
//
// With each of these keys, `trust run` does the following:
//
//   - `commands`, `packages`: recognises the agent, also behind `npx`.
//   - `variables`, `env`: refuses a variable that puts the user's config in the workspace; sets those in `env`.
//   - `[arguments]`: checks the folders and config that the command line names.
//   - `[restrict]`: uses the agent's own flags for `--restricted`.
//   - `[seal]`: makes these project folders and user paths read-only under `--seal`.
package agents
