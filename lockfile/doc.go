// Package lockfile turns launch commands into packages, and holds the pins of those packages.
//
// Start with [Launches], [Plugin] or [Repository], which say what a piece of configuration downloads.
// [ToolNamed] describes the programs that download: it is the one table of launchers.
// A [Pin] fixes one such request: the package and its whole dependency tree, by digest. [Parse] and
// [Format] read and write trust.lock. Nothing here reads a file, runs a program or uses the network.
//
// A pin holds each npm package by its integrity hash, each wheel for all platforms by SHA-256, each Go module by its
// h1 hash, a git source by its commit and dependencies, and an image by its digest.
//
// Launches are found in any command, also inside `sh -c` and `cmd /c`, behind wrappers, and in an argument such as
// `--bin "npx -y some-lsp"`. These cannot be pinned, and each later review tries again:
//
//   - A package that is only known when the command runs (`npx -y $PKG`), or an archive at a URL.
//   - A launcher option that may change the source or the package (`--registry`, `--index-url`, `-c`).
//   - An unquoted `*`, `?` or `[` in a shell line: write `uvx 'docs[cli]'`.
//   - An npm tree with a dependency on git or a URL, or a Python tree with a package that has no wheel.
//   - Other launchers, such as `deno`, `mise exec`, `pixi exec`, `nix run`, `npm create`, `uv run --with` and `docker
//     compose`.
//   - A name that `npx` or `bunx` takes for another package's command: one in `node_modules/.bin`, in the project's
//     `bin`, or installed with `npm -g`. Without `-y`, also a package that the project has or lists, as in `npx nx
//     mcp`. Write `NAME@latest` to mean the published package. `npx --no-install` downloads nothing.
//   - A package from a registry that is not the user's.
//
// # The format of trust.lock
//
//	schema = 1
//
//	[[pin]]
//	request = 'npm:@acme/docs-mcp'
//	ecosystem = 'npm'
//	name = '@acme/docs-mcp'
//	version = '2.4.1'
//	published = 2026-03-01T12:00:00Z
//	packages = [
//	  { name = '@acme/docs-mcp', version = '2.4.1', digests = ['sha512-...'] },
//	  { name = 'zod', version = '4.1.0', digests = ['sha512-...'] },
//	]
//
// The file is sorted, has one line for each package, and names no registry. It is repository content: each pin in use
// is an item, `trust.lock#REQUEST`, which needs approval unless it is the pin that the user already has. `--expect`
// takes its pins from here, and `trust diff` reports a pin that is added, moved or dropped.
//
// `trust lock` adds missing pins, drops unused ones and installs. It exits 2 if a package cannot be resolved, and 3
// on a digest mismatch or known malware. `--update` with no name also replaces a damaged file.
//
// Whoever writes the file chooses the versions of dependencies, and their dates. In an npm tree, a package in the
// place of another is refused and one that nothing needs is dropped, but ranges are not checked again. In a Python
// tree, ranges are checked and a package that nothing needs is left out.
package lockfile
