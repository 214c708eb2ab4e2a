// Package verify keeps pinned packages in a content-addressed store, and checks what is installed there
// against its pin. It runs no program and uses no network.
//
// Start with [Store]. Signatures are the job of package signed, below this one, which is much heavier to link.
//
// Packages live in `$XDG_DATA_HOME/trust/store`, in a folder for each pin. An install is renamed into place, so it
// can be interrupted or run in parallel. The list of its files and hashes is kept with the receipts. A changed, added
// or removed file, executable bit or link exits 3, names the package and runs nothing. `trust verify` checks the
// store and the plugin caches, and with `--repair` installs again.
//
// Each workspace runs its own copy, below `copies`, in which a package may save data: plain files ending in `.json`,
// `.jsonl`, `.ndjson`, `.csv`, `.tsv`, `.txt`, `.log`, `.tmp`, `.bak`, `.lock`, `.pid`, `.db`, `.sqlite`, `.sqlite3`,
// `.duckdb`, `.wal`, `.png` or `.jpg`, unless they could steer an import, as `package.json` does. The data follows an
// update. Repair and prune leave it, and move any other file that was not installed to `kept`; in a plugin cache, to
// `.trust-kept`.
//
// A change to the runtime, or to a `node_modules` folder above the store, is not seen. Nor is a program that edits
// both the store and the receipts. The seal makes both read-only to the agent, while the plugin cache and each
// package's own folder stay writable.
package verify
