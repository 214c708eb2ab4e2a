// Package adapter is what adapters are built from. Each adapter, in a folder below this one, models one agent.
//
// An adapter has two steps. Project and User turn files into items. Merge is pure, so that a stored state
// can be replayed: it turns items into named settings, which package policy compares.
//
// Most items are looser when they are new or changed. One marked ByMerge only feeds settings, so Merge runs twice
// over the user's config: with the approved items, and with today's. A looser setting is blamed on the changed items
// that feed it, each tried alone.
//
// File names match in any letter case. A file that an agent may skip, such as `.Claude/Settings.json`, counts for
// what it loosens, and never for what it tightens. A folder is assumed to be trusted in the agent itself.
//
// # Adding an agent
//
// Write its manifest as a Go value in trust/agents, and list it in builtin.go. auggie.go is a short one. What only a
// built-in agent can say, such as its hook protocol or where package extensions finds the user's plugins, goes in the
// Internal field. Then choose what reads its files:
//
//   - Package declared, when the manifest's Config and Files say all.
//   - Package other, in the same case, with CoveredBy: "other". Each item must be one of other's too, so that old
//     approvals hold.
//   - An adapter of its own, such as package cursor, when loading or merging needs real logic. Name it as Reader, and
//     list it in all.Readers.
//
// In an adapter, add files weakest layer first, and assume that the agent honours every request to loosen. Give a
// file a `Doubt` if the agent may skip it. If one bad value makes it skip a file, set `DropsOnBadValue` and make
// every shape exact. Table names and item IDs are stored in receipts, so they never change.
//
// Then add cases to testdata/cases, a fixture to cmd/trust/e2e, and a section to docs/agents.md.
package adapter
