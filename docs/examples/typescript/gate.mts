import { spawn, spawnSync } from "node:child_process"
import { createInterface } from "node:readline"

export type Item = { status: string; title: string; summary: string; text?: string; diff?: string }
export type Server = { command: string; args?: string[]; env?: Record<string, string> }
type Judged = { path: string; filtered?: string }
type Report = { decision: string; digest: string; start: string; files: Judged[]; items: Item[]; error?: { message: string } }

/** Asks the gate about the current folder. Both arguments are absolute paths. */
export function gate(trust: string, manifest: string) {
  const flags = ["--manifest", manifest, "--agent", "tiny"]
  const ask = (...args: string[]): Report => {
    const run = spawnSync(trust, [...args, "--json", ...flags], { encoding: "utf8", maxBuffer: 1 << 26 })
    if (run.error) throw run.error
    const report: Report = JSON.parse(run.stdout)
    if (report.error) throw new Error(report.error.message)
    return report
  }
  return {
    /** Returns a config file's text with only its free and approved items. */
    load(name: string): string | undefined {
      const { files, start } = ask("check", "--filtered")
      return files.find((file) => file.path === (start === "." ? name : `${start}/${name}`))?.filtered
    },
    /** Pins the packages, shows what needs review, and records a yes for exactly that. */
    async review(agrees: (items: Item[]) => Promise<boolean>) {
      const { decision, digest, items } = ask("review")
      const pending = items.filter((item) => item.status !== "free" && item.status !== "approved")
      if (decision === "review" && (await agrees(pending))) ask("approve", "--digest", digest)
    },
    /** Starts an approved server from its verified copy. */
    start: ({ command, args = [], env }: Server) =>
      spawn(trust, ["exec", ...flags, "--", command, ...args], { env: { ...process.env, ...env }, stdio: ["pipe", "pipe", "inherit"] }),
    /** Reports the decision, then each change, and a refusal if the watch ends. Returns a function that ends it. */
    watch(decided: (allowed: boolean) => void) {
      const watcher = spawn(trust, ["watch", "--json", ...flags], { stdio: ["ignore", "pipe", "inherit"] })
      createInterface({ input: watcher.stdout }).on("line", (line) => decided(JSON.parse(line).decision === "allow"))
      watcher.on("close", () => watcher.killed || decided(false))
      return () => watcher.kill()
    },
  }
}
