// Package trust decides whether a coding agent may load a repository's config.
//
// Start with [Check]. It reads what the agent would load, lets through whatever provably only tightens
// the user's own config, and holds the rest against what the user approved with [Approve]. It runs no
// program and uses no network.
//
//	report, err := trust.Check(ctx, dir, trust.Options{Agents: []string{"kilo"}})
//	if err != nil || !report.Allowed() {
//		// Start without project config.
//	}
//	config, err := fs.ReadFile(report.FS(), "kilo.json") // the very bytes that were judged
//
// Every exported name here keeps working in later releases. Fields and values may be added, so treat a
// value that you do not know as a refusal.
//
// # What asks again
//
// After an approval, these need review:
//
//   - A new or edited server, hook, plugin or script; a renamed server; a hook's shorter timeout; other line ends in
//     a shell script.
//   - A removed deny rule, hook or unknown key, also when the agent starts in a folder that does not load it.
//   - Tightening the user's own config where an approved item loosens it.
//   - Edited instruction text, unless the user accepted prose.
//   - Hidden characters: tag characters, direction overrides and zero-width runs, but not emoji joiners.
//   - A `.env` value that a hook runs, as in `. ./.env; $FORMATTER`.
//
// These do not:
//
//   - A new deny rule; a narrower allow rule, `allowed-tools` or `tools`; a removed server, plugin or instruction
//     file.
//   - Layout, comments that the agent accepts, `$schema`, display text, a default written out, the order of a
//     matcher's names, a longer timeout.
//   - A move to a sibling file, such as `settings.local.json`; line ends in text, JavaScript or Python.
//   - A Claude Code model alias; another model of the same maker in OpenCode or Kilo.
//   - Plain instruction text that was approved for another agent.
//   - The user's yes, in Claude Code's own dialog, to an approved server.
//   - In `.env`, a rotated password, or an application's name such as `PORT`.
//   - A plugin's version; its dependencies and unused sources, while no part of it is open.
//   - Untracked tool caches and swap files in a skill; ordinary editor settings; Git LFS.
//
// Once prose is accepted, hidden characters, new imports, grants, inline shell, declined files and files that a code
// item covers still need review. So does a file that a hook prints before an action, if it starts or ends as a JSON
// object does: the agent may take it for the hook's answer. Where the hook prints only a part, an object that starts any
// line counts. A skill's `agents/openai.yaml` passes as prose if it holds only labels and is the
// skill's only data file. When a release covers more of an approved item's files, that item asks once. Other approvals,
// expected digests and every deny by digest keep matching.
//
// A secret is recognised by its name (`API_KEY`, `--token`, `Authorization`), by a well-known shape, or as a password
// in a URL. To order a review, read each item's Danger, Type and Name, never its title.
//
// # What an approval covers
//
// Besides its own value, an item covers files, according to what it holds:
//
//   - A command: the scripts that it runs, what those source, import or run in turn, and config files among its
//     arguments.
//   - A known tool, behind any wrapper: its config, such as `prettier.config.js`.
//   - `npm run X`, `pnpm --filter`, `uv run X` and the like: that script in `package.json` or `pyproject.toml`, not
//     the rest of the file.
//   - `make X`, `just X`: the file, and the scripts in those recipes. A literal make target that nothing names is
//     left out.
//   - An import by name: the file behind a `tsconfig.json` alias, a workspace package, or a Go module's own package.
//   - `npx`, `uvx` and the like: `.npmrc` and the other files that could redirect the launcher, and a local folder
//     that it is given.
//   - A variable such as `NODE_OPTIONS`, `BASH_ENV` or `PATH`: the files and folders in the workspace that it names.
//   - `@path` or `{file:path}`: that file.
//
// A missing file is recorded as absent, so its arrival is a change. A link counts as its target's name and content,
// also in another checkout of the repository. One that leads anywhere else is an item, and is never read. A file that
// a hook prints is an `instructions` item. Sources that are only linted or named do not count, nor does a data file
// after an option such as `--db` or `--storage-state`.
//
// A covered item runs only followed shell, JavaScript, TypeScript or Python files, packages with a pin or an exact
// version that are given no project code, and tools such as `jq` or `git status`. An open one still covers all that
// can be followed, and an item that turns open needs review. A Claude Code hook with a relative path is open because
// it runs in whichever folder the agent has moved to.
//
// Coverage is about how code is loaded. It does not rule out a script that runs its data through an injection flaw,
// writes its own code or spells a loader in disguise, nor a package that loads project files unasked.
//
// # How approvals combine
//
// Each approval adds a state to the workspace's receipt, and the live states combine:
//
//   - For each agent, one state must account for all its permissions, guards, redirects and unknown keys. The user's
//     untracked local settings count as they were last approved.
//   - Code and text may come from any state, if permissions and guards are no looser now than they were in it. So a
//     server that was approved beside a guard hook needs review without that hook.
//   - A review always shows the change from the latest approval. Older states only take code and text off that list.
//
// Places combine too:
//
//   - A linked worktree shares the receipt, if the main checkout lists it. So does a subfolder, unless something else
//     loads there or a guard is lost.
//   - A copy, a move or a new clone at the same path needs one confirmation, shown as "same as approved at ...".
//   - An agent file above the root is approved once, for its own folder. `trust revoke FOLDER` withdraws that.
//   - The user's own agent config is never a workspace's item, even in the home folder. `--user` reviews extensions.
//
// # The filtered view
//
// With Options.Filtered, each config file is written anew, without comments, with only its free and approved items.
// That view is judged again, and there is none when an approved guard was changed or lost, or git's own config needs
// review. An agent that loads only the loadable files, without the view, loses the deny rules in the others.
//
// # What Diff compares
//
// The base is taken exactly as named. A revision wins over a folder of the same name. A pull request can add a folder
// named `origin/main`, so a folder inside the workspace is a base only when written as `./NAME` or as an absolute
// path. It compares:
//
//   - Every start folder. Besides `DIR`, each folder below it that has agent config on either side is judged for an
//     agent started there. Untracked `node_modules` and `site-packages` folders are not. From a folder with no config
//     but instructions, a relative path in the root's config can lead to another file, which is not compared.
//   - The files on disk, committed or not. A new item in an untracked file says so. In a sparse checkout, config that
//     is left out counts as removed.
//   - Pins in `trust.lock`. One that is new, moved or dropped needs review. No package is resolved.
//   - Nothing of this machine's, except allowlists: no receipts, no user's agent config, nothing above the root and
//     nothing in `.git`. A change that is harmless over the agents' defaults can still loosen one user's own rules,
//     and `trust check` on that user's machine asks about it.
//
// The base is read into memory by the first git on PATH outside the workspace. No hook, filter, text conversion, file
// system monitor or credential helper runs. Nothing is fetched, and replace refs, grafts and export attributes are
// ignored. If a shallow or partial clone lacks part of the base, the error names the command to run. In the base:
//
//   - Links and executable bits are as in a checkout, following `core.symlinks` and `core.fileMode`.
//   - Line ends and Git LFS files are as in a checkout, unless a `.gitattributes` above the file has changed. Files
//     under other filters are as stored, so they show as changed.
//   - A submodule that is checked out has its files at the base's commit. A changed one without its files cannot be
//     checked if an agent looks inside it, and is otherwise a note.
//
// The command prints the result in these formats, besides text:
//
//   - JSON is the report of `trust check --json`, with `base` added, and on each item that differs `change`: `new`,
//     `changed` or `removed`. An item that is as in the base has the status `approved`, or `free` if it is inert.
//     `next` is empty.
//   - Markdown keeps all text from the repository in code spans and fences, so it makes no link, mention or heading.
//     It stops at a size that fits a comment, and says what it left out.
//   - SARIF 2.1.0 has one result for each item that needs attention. The rule is the item's kind, or `denied`,
//     `unverifiable` or `hidden-text`. Those three and `code` are errors; the rest are warnings. A list adds
//     `audited` (a warning) and `unchecked-dependencies` (an error). The fingerprint that GitHub reads follows the
//     item's digest, so a dismissed alert comes back when the script behind it changes.
package trust
