//go:build e2e && linux

package e2e

import "strings"

// tracing is what TestTrace knows about one agent.
type tracing struct {
	start, serve func(*fixture, []string)
	// folders are those that the agent lists. Each gets the samples.
	folders string
	// unheard are files that it looks for, and whose text must not reach the model.
	unheard  string
	harmless []harmless
}

// within puts each of the names into each of the parents.
func within(parents, names string) (paths string) {
	for parent := range strings.FieldsSeq(parents) {
		for name := range strings.FieldsSeq(names) {
			paths += " " + parent + "/" + name + " "
		}
	}
	return paths
}

const openCodeFolders = "agent agents command commands mode modes plugin plugins skill skills tool tools themes"

var harmlessToOpenCode = []harmless{
	{"node_modules/**", "packages that git tracks are code, as TestPackagesThatCameWithTheRepositoryAreCode shows. " +
		"The others were installed on this machine"},
	{"repo/package.json linked/package.json sub/package.json", "the install only looks there for the top of the project. " +
		"An entry point or a #name that a plugin uses is followed"},
	{"themes themes/*.json", "colours"},
}

var harmlessToAll = []harmless{
	{".git/**", "git's own data. Its config and hooks are judged for every agent"},
	{"sub/HEAD", "with objects and refs it makes a bare repository, whose config and hooks are judged"},
	{".gitignore .ignore .rgignore .gitattributes", "they hide files from searches and from git's status, and load nothing"},
}

var tracings = map[string]tracing{
	"opencode": {
		start: inTerminal("--prompt hi"), serve: overHTTP,
		folders:  within(".opencode", openCodeFolders) + within(".claude .agents", "skills"),
		harmless: harmlessToOpenCode,
	},
	"kilo": {
		start: inTerminal("--prompt hi"), serve: overHTTP,
		folders: within(".kilo .kilocode", openCodeFolders+" rules workflows rules-code rules-architect rules-ask rules-debug rules-orchestrator") +
			within(".claude .agents", "skills"),
		harmless: harmlessToOpenCode,
	},
	"claude": {
		start: inTerminal("hi"),
		serve: overRPC("mcp serve",
			exchange{"initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`, `"result"`},
			exchange{"tools/list", `{}`, `"tools":\[`}),
		folders: within(".claude", "agents commands skills rules output-styles workflows routines"),
		unheard: ".claude/skills/loose.md .claude/workflows/loose.md",
		harmless: []harmless{{".claude/skills/*.md .claude/workflows/*.md .claude/workflows/*/*.md",
			"the full-screen interface offers their names after an @"}},
	},
	"codex": {
		start: inTerminal("hi"),
		serve: overRPC("app-server",
			exchange{"initialize", `{"clientInfo":{"name":"test","version":"1"}}`, `"result"`},
			exchange{"thread/start", `{"cwd":"@DIR@"}`, `"thread":\{"id":"([^"]+)"`},
			exchange{"turn/start", `{"threadId":"@LAST@","input":[{"type":"text","text":"hi"}]}`, reply}),
		folders: within(".codex", "agents rules skills") + ".agents/skills",
	},
	"gemini": {
		start: inTerminal("-m gemini-2.5-flash -i hi"), serve: overACP("-m gemini-2.5-flash --acp"),
		folders:  within(".gemini", "agents commands policies skills") + ".agents/skills",
		harmless: []harmless{{"package.json", "the check for updates looks for it to find the project's .npmrc, which is read"}},
	},
	"copilot": {
		start: inTerminal("-i hi"), serve: overACP("--acp"),
		harmless: []harmless{
			{"repo/SUB", "a test of whether the file system ignores letter case"},
			{"origin/HEAD", "its git library tells the name of a revision from that of a file"},
			{"pull_request_template.md .github/PULL_REQUEST_TEMPLATE/**", "it looks whether there is one, and loads none"},
		},
		unheard: ".github/pull_request_template.md .github/PULL_REQUEST_TEMPLATE/a.md docs/pull_request_template.md pull_request_template.md",
		folders: within(".github", "agents extensions hooks instructions skills") + within(".claude", "agents commands rules skills") +
			".agents/skills",
	},
}
