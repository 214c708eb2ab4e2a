package run

import "strings"

// agent is what the gate knows about one agent's command line.
type agent struct {
	// Name is the value of --agent that judges it.
	Name string
	// Commands are the names that it has on PATH, the usual one first.
	Commands []string

	// packages are its npm packages, by which a wrapper such as npx names it.
	packages []string
	// subcommands matter where a bare word would otherwise be a folder or a prompt.
	subcommands []string
	// movesIn lists the subcommands in which a folder argument is known to replace the current folder.
	// The empty string stands for none. Elsewhere both folders are checked.
	movesIn []string
	// positionalFolder is set when the first bare word is the folder to work in.
	positionalFolder bool
	// options gives a role to flags and subcommands.
	options []option
	// configVariables name files or folders that it loads as the user's own config.
	configVariables []string
	// env keeps its work in the process that we start, where it can be paused.
	env []string
}

// role is what an argument means for the gate.
type role int

const (
	roleSwitch     role = iota // takes no value
	roleValue                  // takes a value that does not concern the gate
	roleFolder                 // names the folder to work in
	roleFolders                // names further folders that it loads from
	roleConfig                 // names a file or folder of config
	roleConfigs                // names several
	roleUserConfig             // names the file that replaces the user's own config
	roleProfile                // names a layer of the user's own config
	roleCheckout               // makes it check out files, and load those
	roleServer                 // lets clients choose the folder
	roleElsewhere              // hands the work to a process that we did not start
)

type option struct {
	role role
	// names are separated by spaces. One without a leading dash is a subcommand.
	names string
}

// knownAgents lists the agents that have a command of their own.
func knownAgents() []agent {
	return []agent{
		openCodeFamily("opencode", agent{Commands: words("opencode"), packages: words("opencode-ai")}),
		openCodeFamily("kilo", agent{
			Commands: words("kilo kilocode"), packages: words("@kilocode/cli"),
			subcommands: words("cloud roll-call profile remote daemon config worktree"),
			options:     []option{{roleCheckout, "--worktree"}, {roleServer, "daemon remote console"}},
			env:         words("KILO_NO_DAEMON=1"),
		}),
		{
			Name: "claude", Commands: words("claude"), packages: words("@anthropic-ai/claude-code"),
			subcommands: words(`accept-program agents attach auth auto-mode doctor gateway import install logs mcp plugin
				plugins purge remote-control respawn rm setup-token stop kill ultrareview update upgrade`),
			options: []option{
				{roleFolders, "--add-dir"},
				{roleConfig, "--settings --agents --plugin-dir"},
				{roleConfigs, "--mcp-config"},
				{roleCheckout, "-w --worktree --teleport"},
				{roleElsewhere, "--bg --background --desktop agents attach respawn"},
				{roleSwitch, "-p --print -c --continue --verbose --dangerously-skip-permissions"},
				{roleValue, "--model --permission-mode --output-format --input-format"},
			},
			configVariables: words("CLAUDE_CONFIG_DIR"),
		},
		{
			Name: "codex", Commands: words("codex"), packages: words("@openai/codex"),
			subcommands: words(`agents exec e review login logout mcp mcp-server plugin app-server remote-control completion
				update doctor sandbox debug resume queue archive delete migrate-rollouts migrate-nfs-db unarchive fork
				exec-server features apply cloud help`),
			movesIn: []string{"", "exec", "e"},
			options: []option{
				{roleFolder, "-C --cd"},
				{roleProfile, "-p --profile"},
				{roleCheckout, "--worktree"},
				{roleServer, "app-server mcp-server exec-server remote-control"},
				{roleElsewhere, "--remote agents queue"},
				{roleValue, `-c --config --enable --disable -m --model -s --sandbox -a --ask-for-approval
					--add-dir --color -o --output-last-message --output-schema --local-provider`},
				{roleSwitch, `--json --ephemeral --skip-git-repo-check --ignore-user-config --ignore-rules --search --oss
					--trust --no-daemon --no-alt-screen --strict-config --approve-for-me --full-auto
					--dangerously-bypass-approvals-and-sandbox`},
			},
			configVariables: words("CODEX_HOME"),
		},
		{
			Name: "gemini", Commands: words("gemini"), packages: words("@google/gemini-cli"),
			subcommands: words("mcp extensions extension skills skill hooks hook gemma models"),
			options: []option{
				{roleFolders, "--include-directories"},
				{roleConfigs, "--policy --admin-policy"},
				{roleCheckout, "-w --worktree"},
				{roleServer, "--acp --experimental-acp"},
			},
			configVariables: words(`GEMINI_CLI_HOME GEMINI_CLI_SYSTEM_SETTINGS_PATH GEMINI_CLI_SYSTEM_DEFAULTS_PATH
				GEMINI_CLI_TRUSTED_FOLDERS_PATH`),
		},
		{
			// It reads .env from the current folder whatever its workspace, so both are always checked.
			Name: "codewhale", Commands: words("codewhale codew"), packages: words("codewhale"),
			subcommands: words("exec mcp serve app-server"),
			options: []option{
				{roleFolder, "--workspace -w -C"},
				{roleUserConfig, "--config"},
				{roleServer, "serve app-server"},
			},
			configVariables: words("CODEWHALE_HOME CODEWHALE_CONFIG_PATH DEEPSEEK_CONFIG_PATH DEEPSEEK_MCP_CONFIG"),
		},
		{
			Name: "cursor", Commands: words("cursor-agent agent"),
			subcommands: words("mcp plugin acp"),
			options: []option{
				{roleFolder, "--workspace"},
				{roleFolders, "--add-dir"},
				{roleConfig, "--plugin-dir"},
				{roleCheckout, "-w --worktree"},
				{roleServer, "acp"},
			},
			configVariables: words("CURSOR_CONFIG_DIR"),
		},
		{
			Name: "copilot", Commands: words("copilot"), packages: words("@github/copilot"),
			subcommands: words("mcp plugin help"),
			options: []option{
				{roleFolder, "-C"},
				{roleFolders, "--add-dir"},
				{roleConfig, "--additional-mcp-config --plugin-dir --config-dir"},
				{roleCheckout, "-w --worktree"},
				{roleServer, "--acp"},
			},
			configVariables: words("COPILOT_HOME"),
		},
	}
}

// Commands lists the names that an agent has on PATH, the usual one first.
func Commands(name string) []string {
	for _, a := range knownAgents() {
		if a.Name == name {
			return a.Commands
		}
	}
	return nil
}

// ConfigVariables lists the variables that locate the user's own config for an agent.
func ConfigVariables(name string) []string {
	for _, a := range knownAgents() {
		if a.Name == name {
			return a.configVariables
		}
	}
	return nil
}

// openCodeFamily adds what OpenCode and its fork share.
func openCodeFamily(name string, a agent) agent {
	a.Name, a.positionalFolder, a.movesIn = name, true, []string{"", "run"}
	a.subcommands = append(a.subcommands, words(`completion acp mcp attach run debug providers auth agent upgrade uninstall
		serve web models stats export import github pr session plugin plug db generate console help`)...)
	a.options = append(a.options,
		option{roleFolder, "--dir --cwd --project"},
		option{roleCheckout, "pr"},
		option{roleServer, "serve web acp"},
		option{roleElsewhere, "attach --attach"},
		option{roleValue, `--log-level --port --hostname --mdns-domain -m --model -s --session --prompt --agent
			--replay-limit --command --format --title --variant -p --password -u --username -f --file`},
		option{roleSwitch, "--print-logs --pure --mdns -c --continue --fork --auto --mini --no-replay --thinking -i --interactive"},
	)
	for _, suffix := range words("_CONFIG _CONFIG_DIR _TUI_CONFIG") {
		a.configVariables = append(a.configVariables, strings.ToUpper(name)+suffix)
	}
	return a
}

func words(list string) []string { return strings.Fields(list) }
