// Usage: node model.js COMMAND... runs a command beside a scripted model, which reads note.txt through the
// MCP server "files" and repeats what it got. Run it in a network namespace of its own: the port is fixed.
const tool = "files_read_text_file"

function answer({ messages, tools = [] }) {
  const result = messages.find(message => message.role == "tool")
  if (result) return [{ content: JSON.stringify(result.content) }, "stop"]
  if (!tools.some(offered => offered.function.name == tool)) return [{ content: "no such tool" }, "stop"]
  const call = { name: tool, arguments: JSON.stringify({ path: "note.txt" }) }
  return [{ tool_calls: [{ index: 0, id: "call1", type: "function", function: call }] }, "tool_calls"]
}

require("http").createServer(async (request, response) => {
  const [delta, reason] = answer(await require("stream/consumers").json(request))
  response.setHeader("Content-Type", "text/event-stream")
  for (const choice of [{ delta: { role: "assistant", ...delta } }, { delta: {}, finish_reason: reason }]) {
    response.write(`data: ${JSON.stringify({ id: "1", model: "mock", choices: [{ index: 0, ...choice }] })}\n\n`)
  }
  response.end("data: [DONE]\n\n")
}).listen(8099, "127.0.0.1", () => {
  const [program, ...args] = process.argv.slice(2)
  require("child_process").spawn(program, args, { stdio: "inherit" }).on("exit", code => process.exit(code ?? 1))
})
