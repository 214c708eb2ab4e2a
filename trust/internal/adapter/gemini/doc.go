// Package gemini models the Gemini CLI, in a folder that the user has marked as trusted.
//
// # Files
//
// These are read in the start folder, unless stated:
//
//   - Tool lists, approval mode, sandbox, MCP servers, hooks: `.gemini/settings.json`, merged over the user's;
//     `.gemini/sandbox*`.
//   - Policies: `.gemini/policies`, and what `policyPaths` and `adminPolicyPaths` name.
//   - Variables: the first `.gemini/.env` or `.env` from the start folder up to `/`.
//   - Instructions, with `@` imports: `GEMINI.md` and the names in `context.fileName`, from the root down and in
//     every subfolder; `.gemini/system.md`, or the file that `GEMINI_SYSTEM_MD` names.
//   - Commands with their `!{shell}` and `@{file}`, agents, skills: `.gemini/{commands,agents,skills}`,
//     `.agents/skills`.
//   - Hidden files: `.geminiignore`.
//   - The check for updates: `.npmrc` from the root down, if it both sets the registry and uses a variable, whose
//     value would be sent there.
//
// # Rules and gaps
//
//   - Some settings read as restrictions and need review: `tools.core` and `mcp.allowed` also approve what they list,
//     and without a terminal the model can leave `plan` mode unasked. So does a `null`, a wrong type or a `$` in a
//     setting.
//   - In `.env`, a value counts if its name runs code, redirects, configures Gemini, or is used in the project's
//     settings, the user's or an extension's. Otherwise only the name does. Even an empty `.env` needs review if it
//     hides settings in the user's own.
//   - Gemini saves legacy keys in their new form when it starts. That asks for nothing.
//   - Not covered: `.gitignore`, which also hides files from the model, and the contents of a folder in `@{folder}`.
package gemini
