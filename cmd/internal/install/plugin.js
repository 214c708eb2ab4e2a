// trustgate plugin: stops prompts and tool calls while this folder's agent config needs review.
// `trust install` wrote this file, and `trust uninstall` removes it.
import { execFile } from "node:child_process"
import { randomUUID } from "node:crypto"

const [program, ...args] = __COMMAND__

export const Trustgate = async ({ directory }) => {
  // The agent loads config once for each instance of its plugins, so an instance is the gate's session.
  const session = randomUUID()
  const ask = (event) =>
    new Promise((resolve, reject) => {
      const options = { timeout: __TIMEOUT__, killSignal: "SIGKILL" }
      const child = execFile(program, args, options, (error, _, reason) => {
        if (error) reject(new Error(reason.trim() || `trust: cannot run ${program}; run \`trust install\` again`))
        else resolve()
      })
      child.stdin?.on("error", () => {}) // The exit status already tells.
      child.stdin?.end(JSON.stringify({ hook_event_name: event, session_id: session, cwd: directory }))
    })

  // A plugin that throws while loading is dropped, and would then stop nothing.
  await ask("SessionStart").catch(() => {})
  return {
    "chat.message": () => ask("UserPromptSubmit"),
    "tool.execute.before": () => ask("PreToolUse"),
  }
}
