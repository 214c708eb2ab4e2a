// Package kilin models Kilin, which runs a graph of prompts through other agents.
//
// Workflows come from the nearest `.agents/workflows` at or above the start folder, up to the user's home folder.
// `WORKFLOW.md`, prompts and output schema files are instructions.
//
// It is free to make a node `read_only`, to lower `timeoutMs`, `maxAttempts` or `maxIterations`, and to remove an agent
// node that nothing waits for. A node without `timeoutMs` is taken to have Kilin's default of 30 minutes.
//
// These need review:
//
//   - A new workflow or node; another runtime, model, edge or `join`; and a removed approval.
//   - A workflow that hides one of the same name in `~/.agents/workflows`, also when the user adds theirs later.
//   - A link, anchor, alias, repeated key or unknown field. Kilin refuses those, so their kind is unknown.
//
// A workflow with an `opencode` node also loads OpenCode's project config, from the folder given to `--cwd`. This
// adapter does not judge that, and the review says so. Nor does it cover `kilin rerun`, which uses a stored definition.
package kilin
