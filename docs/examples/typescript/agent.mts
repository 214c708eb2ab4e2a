// A tiny agent with no model. It loads its project config, starts its servers and lists their tools, and does so again
// whenever the project changes. It ends with its input. Run it as: node agent.mjs /path/to/trust /path/to/tiny.toml
import type { ChildProcess } from "node:child_process"
import { createInterface } from "node:readline"
import { gate, type Item, type Server } from "./gate.mjs"

type Config = { theme?: string; approval?: string; deny?: string[]; servers?: Record<string, Server> }

const trust = gate(process.argv[2], process.argv[3])
const input = createInterface({ input: process.stdin })[Symbol.asyncIterator]()
let servers: ChildProcess[] = []

// Text from a repository or a server must not drive the terminal.
const say = (text: string) => console.log(text.replace(/[^\P{C}\n]/gu, (c) => `\\u{${c.codePointAt(0)!.toString(16)}}`))

async function agrees(items: Item[]): Promise<boolean> {
  for (const item of items) say(`${item.status}: ${item.title} ${item.summary}\n${item.diff ?? item.text ?? ""}`)
  say("Approve? [y/N]")
  return (await input.next()).value?.trim() === "y"
}

function connect(name: string, entry: Server): ChildProcess {
  const server = trust.start(entry)
  const send = (message: object) => server.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n")
  createInterface({ input: server.stdout }).on("line", (line) => {
    const { id, result } = JSON.parse(line)
    if (id === 1) {
      send({ method: "notifications/initialized" })
      send({ id: 2, method: "tools/list" })
    } else if (id === 2) {
      say(`${name} offers ${result.tools.map((tool: { name: string }) => tool.name)}`)
    }
  })
  const clientInfo = { name: "tiny", version: "1" }
  send({ id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo } })
  return server
}

function reload(allowed: boolean) {
  for (const server of servers) server.kill()
  if (!allowed) say("some of the project's config needs review, and is left out")
  const config: Config = JSON.parse(trust.load(".tiny/config.json") ?? "{}")
  servers = Object.entries(config.servers ?? {}).map(([name, entry]) => connect(name, entry))
  say(`approval: ${config.approval ?? "ask"}; deny: ${config.deny ?? []}; servers: ${servers.length}`)
}

await trust.review(agrees)
const stopWatching = trust.watch(reload)
while (!(await input.next()).done);
stopWatching()
for (const server of servers) server.kill()
