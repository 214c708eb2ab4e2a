// Package kortix models Kortix, which runs a repository's agents in a remote sandbox. It has no config of the
// user's to merge with, so a manifest is held against no manifest, or against an earlier one.
//
// # Files
//
// These are read from the root:
//
//   - Grants, connectors and their rules, triggers, packages, sandboxes, apps: `kortix.yaml`, `kortix.yml` or
//     `kortix.toml`, its imports, and the modules, Dockerfiles and app folders that it names.
//   - Agents, skills and memory: `agents/`, `skills/` and `memory/`, if there is a manifest or a `.kortix` folder.
//   - Harnesses: `harnesses/{opencode,pi}`, `.kortix/{opencode,pi}` and the folders that `config_dir` names, with
//     install scripts.
//
// # Rules and gaps
//
//   - Removing the `tools` key needs review, even an empty one: without it, all of Kortix's own tools load.
//   - Connector globs are compared exactly. A regular expression or a condition counts as both matching and not
//     matching.
//   - Agent rules are judged as OpenCode would apply them, and again without OpenCode's config, which the pi harness
//     does not read.
//   - Package pins are recorded, not enforced. Not covered: a manifest that a server setting has moved, and rules set
//     on the server.
//   - Kortix keeps no hash or commit for a marketplace item, so only those of its files that are in the repository
//     are judged.
package kortix
