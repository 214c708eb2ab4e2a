import { spawnSync } from "node:child_process"
import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"
import { posix, resolve } from "node:path"

type Report = { schema: number; decision: string; root: string; start: string; files: Judged[] }
type Judged = { path: string; sha256: string; loadable: boolean }

/** Returns a config file's text if the gate allows those very bytes. Any failure is a refusal. */
export function judgedConfig(trust: string, dir: string, name: string): string | undefined {
  try {
    const args = ["check", "--json", "--agent", "opencode", "--", dir]
    const run = spawnSync(trust, args, { encoding: "utf8", timeout: 30_000, maxBuffer: 1 << 26 })
    const report: Report = JSON.parse(run.stdout)
    if (run.status !== 0 || report.schema !== 1 || report.decision !== "allow") return undefined
    const file = report.files.find((f) => f.loadable && f.path === posix.join(report.start, name))
    if (!file) return undefined
    const bytes = readFileSync(resolve(report.root, file.path))
    return createHash("sha256").update(bytes).digest("hex") === file.sha256 ? bytes.toString() : undefined
  } catch {
    return undefined
  }
}
