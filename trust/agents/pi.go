package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

const piHome = "${PI_CODING_AGENT_DIR:-~/.pi/agent}"

var pi = Manifest{
	Name:      "pi",
	Commands:  []string{"pi"},
	Packages:  []string{"@mariozechner/pi-coding-agent"},
	Variables: []string{"PI_CODING_AGENT_DIR", "PI_PACKAGE_DIR"},
	Config: []Config{{
		Path: ".pi/settings.json", Format: "json",
		Keys: []Key{
			{Paths: []string{"shellPath", "shellCommandPrefix", "npmCommand"}, Kind: "code"},
			{Paths: []string{"packages", "extensions", "skills", "prompts"}, Kind: "code", Role: "plugin"},
			{Paths: []string{"defaultProvider", "defaultModel", "enabledModels", "sessionDir"}, Kind: "redirect"},
			{Kind: "inert", Type: "string", Paths: []string{
				"theme", "defaultThinkingLevel", "doubleEscapeAction", "treeFilterMode", "steeringMode", "followUpMode",
			}},
			{Kind: "inert", Type: "boolean", Paths: []string{
				"hideThinkingBlock", "quietStartup", "collapseChangelog", "showHardwareCursor", "compaction.enabled",
				"terminal.showImages", "terminal.clearOnShrink", "images.autoResize", "retry.enabled",
			}},
			{Kind: "inert", Type: "integer", Paths: []string{
				"editorPaddingX", "autocompleteMaxVisible", "compaction.reserveTokens", "compaction.keepRecentTokens",
				"terminal.imageWidthCells", "retry.maxRetries", "retry.baseDelayMs",
			}},
		},
	}},
	Files: []Files{
		{Globs: []string{"**/.pi", "**/.agents"}, ReadAs: "folder"},
		{Globs: []string{"AGENTS.md", "CLAUDE.md"}, Kind: "instructions", Imports: true},
	},
	Arguments: Arguments{
		Subcommands: []string{"install", "remove", "uninstall", "update", "list", "config"},
		Switches:    []string{"-p", "--print", "-c", "--continue", "--offline", "--verbose", "--no-session"},
		Values:      []string{"--provider", "--model", "--api-key", "--mode", "--thinking", "-t", "--tools"},
		Config:      []string{"-e", "--extension", "--skill", "--prompt-template"},
	},
	Seal: Seal{
		Folders: []string{".pi", ".agents"},
		Reserve: []string{
			piHome + "/extensions/", piHome + "/skills/", piHome + "/prompts/", "~/.agents/skills/",
		},
		ReadOnly: []string{
			piHome + "/settings.json", piHome + "/models.json", piHome + "/AGENTS.md", piHome + "/SYSTEM.md",
			piHome + "/git",
		},
	},
	Internal: agentinfo.Facts{
		CoveredBy: "other",
		Install:   agentinfo.Install{Gaps: []string{onlyTheShim}},
		Extensions: agentinfo.Extensions{
			Packages: []agentinfo.Section{
				{File: piHome + "/settings.json", Key: "packages"}, {File: piHome + "/settings.json", Key: "extensions"},
			},
			Skills: []string{piHome + "/skills", "~/.agents/skills"},
			Code:   []string{piHome + "/extensions/*", piHome + "/git/*/*/*"},
		},
	},
}
