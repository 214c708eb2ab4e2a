// trustgate plugin: stops prompts and tool calls while this folder's agent config needs review.
// `trust install` wrote this file, and `trust uninstall` removes it.
import { execFile } from "node:child_process"
import { randomUUID } from "node:crypto"
import { isMainThread } from "node:worker_threads"

const [program, ...args] = __COMMAND__

export const Trustgate = async ({ client, directory }) => {
  // The agent loads config once for each instance of its plugins, so an instance is the gate's session.
  const session = randomUUID()
  const ask = (event, command) =>
    new Promise((resolve, reject) => {
      const options = { timeout: __TIMEOUT__, killSignal: "SIGKILL" }
      const child = execFile(program, args, options, (error, _, reason) => {
        if (error) reject(new Error(reason.trim() || `trust: cannot run ${program}; run \`trust install\` again`))
        else resolve()
      })
      child.stdin?.on("error", () => {}) // The exit status already tells.
      child.stdin?.end(JSON.stringify({ hook_event_name: event, session_id: session, cwd: directory, tool_input: { command } }))
    })

  // The agent reports whatever a prompt's hook throws as "Unexpected server error", so the reason goes by other ways too.
  const explain = (error) => {
    // Under the full-screen interface plugins run in a worker, and printing would spoil the screen.
    // It shows one toast at a time, so ours waits for the agent's own.
    const body = { message: error.message, variant: "error", duration: 30_000 }
    if (isMainThread) console.error(error.message)
    else setTimeout(() => client.tui.showToast({ body }).catch(() => {}), 1500)
    throw error
  }

  // A plugin that throws while loading is dropped, and would then stop nothing.
  await ask("SessionStart").catch(() => {})
  return {
    "chat.message": () => ask("UserPromptSubmit").catch(explain),
    "tool.execute.before": (_, call) => ask("PreToolUse", call?.args?.command),
  }
}
