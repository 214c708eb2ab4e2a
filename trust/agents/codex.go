package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const codexHome = "${CODEX_HOME:-~/.codex}"

var codex = Manifest{
	Name:      "codex",
	Commands:  []string{"codex"},
	Packages:  []string{"@openai/codex"},
	Variables: []string{"CODEX_HOME"},
	Arguments: Arguments{
		Subcommands: []string{
			"agents", "exec", "e", "review", "login", "logout", "mcp", "mcp-server", "plugin", "app-server",
			"remote-control", "completion", "update", "doctor", "sandbox", "debug", "resume", "queue", "archive",
			"delete", "migrate-rollouts", "migrate-nfs-db", "unarchive", "fork", "exec-server", "features", "apply",
			"cloud", "help",
		},
		Switches: []string{
			"--json", "--ephemeral", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules", "--search",
			"--oss", "--trust", "--no-daemon", "--no-alt-screen", "--strict-config", "--approve-for-me",
			"--full-auto", "--dangerously-bypass-approvals-and-sandbox",
		},
		Values: []string{
			"-c", "--config", "--enable", "--disable", "-m", "--model", "-s", "--sandbox", "-a", "--ask-for-approval",
			"--add-dir", "--color", "-o", "--output-last-message", "--output-schema", "--local-provider",
		},
		Folder:    []string{"-C", "--cd"},
		MovesIn:   []string{"", "exec", "e"},
		Checkout:  []string{"--worktree"},
		Server:    []string{"app-server", "mcp-server", "exec-server", "remote-control"},
		Elsewhere: []string{"--remote", "agents", "queue"},
	},
	Seal: Seal{
		Folders: []string{".codex", ".agents"},
		Reserve: []string{
			codexHome + "/config.toml", codexHome + "/hooks.json", codexHome + "/.env", codexHome + "/rules/",
			codexHome + "/agents/", "~/.agents/skills/",
		},
		ReadOnly: []string{codexHome + "/AGENTS.md", codexHome + "/AGENTS.override.md"},
	},
	Internal: agentinfo.Facts{
		Reader:      "codex",
		Traced:      "0.177.3",
		ConfigNames: []string{"config.toml"},
		Launch: agentinfo.Launch{
			Settings: []agentinfo.SettingFlag{
				{Names: []string{"-s", "--sandbox"}, Key: "sandbox_mode"},
				{Names: []string{"-a", "--ask-for-approval"}, Key: "approval_policy"},
				{Names: []string{"--dangerously-bypass-approvals-and-sandbox", "--yolo"}, Key: "sandbox_mode", Value: "danger-full-access"},
				{Names: []string{"--dangerously-bypass-approvals-and-sandbox", "--yolo"}, Key: "approval_policy", Value: "never"},
				{Names: []string{"--full-auto"}, Key: "sandbox_mode", Value: "workspace-write"},
				{Names: []string{"--add-dir"}, Key: "sandbox_workspace_write.writable_roots"},
				{Names: []string{"--search"}, Key: "web_search", Value: "live"},
				{Names: []string{"-m", "--model"}, Key: "model"},
				{Names: []string{"--enable"}, Key: "features", Form: agentinfo.Feature},
				{Names: []string{"--disable"}, Key: "features", Form: agentinfo.Feature},
				{Names: []string{"-c", "--config"}, Form: agentinfo.Assignment},
			},
			VersionFlag:  "-V",
			ProfileFlags: []string{"-p", "--profile"},
			ProfileFile:  codexHome + "/*.config.toml",
			Anywhere: []string{
				"login", "login status", "login --device-auth", "login --with-api-key", "logout", "mcp remove *",
				"update", "completion *",
			},
			NoDaemonFlag: "--no-daemon",
			NoDaemonIn:   []string{"", "resume", "fork"},
		},
		Pins: agentinfo.Pins{LoginShell: true, Wrap: agentinfo.Wrap{
			Form: agentinfo.ConfigFlags, Flag: "-c", Key: "mcp_servers", Files: []string{".toml"},
		}},
		Hook: agentinfo.Hook{
			Protocol: "codex", ShowsMessages: true,
			LooksLikeSuccess: "when the hook blocks `codex exec`, it exits 0 and gives no reason; in scripts, use `trust run -- codex exec`",
		},
		Install: agentinfo.Install{
			Writer: "codex",
			Place:  codexHome,
			File:   "hooks.json",

			ManagedHooks:   "codex/requirements.toml",
			ManagedServers: "codex/requirements.toml",

			Events: []string{"SessionStart", "UserPromptSubmit", "PreToolUse"},
			Gaps: []string{
				"the editor extension and the app start project servers before the hook",
				projectSwitchesHookOff,
			},
		},
		Extensions: agentinfo.Extensions{
			Marketplaces:  []agentinfo.Section{{File: codexHome + "/config.toml", Key: "marketplaces"}},
			Plugins:       []string{codexHome + "/plugins/cache/*/*/{version}"},
			Skills:        []string{codexHome + "/skills", "~/.agents/skills"},
			BundledSkills: ".system",
			Editing:       []string{"mcp add", "mcp remove", "plugin add", "plugin remove", "plugin marketplace"},
		},
	},
}
