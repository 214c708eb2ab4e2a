package opencode

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/policy"
)

// The commands that Kilo takes to be harmless, and the tools that its read-only agents never get.
const (
	readingCommands = "cat head tail less ls tree pwd echo wc which type file diff du df date uname whoami printenv man grep rg ag sort uniq cut tr jq"
	writingCommands = "touch mkdir cp mv tsc tsgo tar unzip gzip gunzip"
	writingTools    = "notebook_edit notebook_execute write agent_manager repo_clone"
)

// commands allows each of a program's subcommands. In one, _ stands for a space.
func commands(program, names string) ruleList {
	var patterns []string
	for name := range strings.FieldsSeq(names) {
		patterns = append(patterns, program+strings.ReplaceAll(name, "_", " ")+" *")
	}
	return on("bash", policy.Allow, patterns...)
}

// readOnlyShell is the shell of the agents that must change nothing.
func readOnlyShell(otherGitHub policy.Level) ruleList {
	return slices.Concat(each(policy.Deny, "bash"), commands("", readingCommands), on("bash", policy.Deny, "git *"),
		commands("git ", `log show diff status blame rev-parse rev-list ls-files ls-tree ls-remote shortlog describe cat-file name-rev
			stash_list tag_-l branch_--list branch_-a branch_-r remote_-v`),
		on("bash", otherGitHub, "gh *"),
		commands("gh ", `pr_view pr_list pr_status pr_diff pr_checks issue_view issue_list issue_status repo_view run_list run_view
			release_list release_view search`),
		on("bash", policy.Deny, "*\n*", "*<(*", "*|*", "*;*", "*&*", "*$(*", "*`*", "*>*", "sort -o *", "sort * -o *", "sort *--output*",
			"sort *--compress-program*", "sort *--files0-from*", "rg *--pre *", "rg *--pre=*", "rg *--hostname-bin*", "ag *--pager*",
			"man *-P*", "man *--pager*", "man *-H*"))
}

func exploringShell() ruleList {
	return append(readOnlyShell(policy.Deny), on("bash", policy.Deny, "find *")...)
}

func (c *config) board() ruleList {
	if c.top.get("shared_agent_board").IsFalse() {
		return nil
	}
	return each(policy.Allow, "board_read board_post")
}

// editorTools exist only in Kilo's editor extension, which asks for them.
const editorTools = "notebook_read notebook_edit notebook_execute browser_open"

func (c *config) kiloDefaults() ruleList {
	return slices.Concat(each(policy.Deny, "suggest question plan_enter plan_exit repo_clone repo_overview"), readRules(),
		each(policy.Ask, "bash"), commands("", readingCommands+" "+writingCommands), c.board(),
		each(policy.Ask, "recall "+editorTools+" kilo_memory_recall kilo_memory_save"))
}

// serverPrefix begins the names of an MCP server's tools.
func serverPrefix(server string) string {
	var prefix strings.Builder
	for _, r := range server {
		switch {
		case r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z':
			prefix.WriteRune(r)
		case r > 0xffff:
			prefix.WriteString("__")
		default:
			prefix.WriteByte('_')
		}
	}
	return prefix.String() + "_"
}

// serverRules make the read-only agents ask for the tools of every server that config names, even one that is off.
func (c *config) serverRules() ruleList {
	var rules ruleList
	for _, server := range c.servers.value().Members() {
		rules = append(rules, each(policy.Ask, serverPrefix(server.Key)+"*")...)
	}
	return rules
}

func (c *config) planFiles() ruleList {
	return append(each(policy.Deny, "edit"),
		on("edit", policy.Allow, ".kilo/plans/*.md", "plans/*.md", ".plans/*.md", ".opencode/plans/*.md", c.places.plans+"/*.md")...)
}

func (c *config) kiloProfiles(defaults, general ruleList) []*profile {
	servers, never, output := c.serverRules(), each(policy.Deny, writingTools), on("external_directory", policy.Allow, c.toolOutput())
	plan := slices.Concat(each(policy.Deny, "*"), each(policy.Allow, "question suggest skill plan_exit open_plan task"),
		on("task", policy.Deny, "general"), readOnlyShell(policy.Ask), readRules(), each(policy.Allow, "grep glob list webfetch websearch semantic_search"),
		output, on("external_directory", policy.Allow, c.places.data+"/plans/*"), c.planFiles(), servers, c.board(), never)
	ask := slices.Concat(each(policy.Deny, "*"), readOnlyShell(policy.Ask), readRules(),
		each(policy.Allow, "grep glob list skill question webfetch websearch semantic_search"), output, servers, c.board(), never, each(policy.Deny, "task"))
	return []*profile{
		builtIn("plan", "primary", defaults, plan, general, reasserted(plan, general, servers), c.planFiles(),
			where(denials(general), func(rule policy.Rule) bool { return rule.Tool != "edit" }), editDenials(general)),
		builtIn("general", "subagent", defaults, each(policy.Deny, "todowrite"), general),
		builtIn("explore", "subagent", defaults, each(policy.Deny, "*"), each(policy.Allow, "grep glob list skill webfetch websearch semantic_search read"),
			c.board(), c.outsideRules(), general, exploringShell(), denials(general)),
		builtIn("compaction", "primary"), builtIn("title", "primary"), builtIn("summary", "primary"),
		builtIn("code", "primary", defaults, each(policy.Allow, "question suggest plan_enter"), general, each(policy.Allow, "semantic_search")),
		builtIn("debug", "primary", defaults, each(policy.Allow, "question suggest plan_enter semantic_search"), general),
		builtIn("orchestrator", "primary", defaults, each(policy.Deny, "*"),
			each(policy.Allow, "read grep glob list question skill suggest task todoread todowrite webfetch websearch"), c.board(), output,
			general, each(policy.Deny, "bash")),
		builtIn("ask", "primary", defaults, ask, general, reasserted(ask, general, servers), each(policy.Deny, "edit"), denials(general)),
	}
}

// kiloLastWord follows the rules that config gives one of the read-only agents.
func (c *config) kiloLastWord(key string, general, own ruleList) ruleList {
	switch key {
	case "plan":
		return slices.Concat(c.planFiles(), editDenials(general), editDenials(own))
	case "explore":
		return slices.Concat(exploringShell(), denials(general), denials(own))
	}
	return nil
}

func denials(rules ruleList) ruleList {
	return where(rules, func(rule policy.Rule) bool { return rule.Level == policy.Deny })
}

// editDenials are the denials of edit, but for a blanket one that later rules make exceptions to.
func editDenials(rules ruleList) ruleList {
	var kept ruleList
	hasExceptions := false
	for _, rule := range slices.Backward(rules) {
		switch {
		case rule.Tool != "edit":
		case rule.Level != policy.Deny:
			hasExceptions = true
		case rule.Subject != "*" || !hasExceptions:
			kept = append(kept, rule)
		}
	}
	slices.Reverse(kept)
	return kept
}

// reasserted repeats a read-only agent's built-in rules, so that the general rules only have a say in the
// harmless tools that it names.
func reasserted(builtIn, general, servers ruleList) ruleList {
	isServer := map[string]bool{}
	for _, rule := range servers {
		isServer[rule.Tool] = true
	}
	isWriting := func(tool string) bool { return tool == "bash" || wordlist.In(tool, writingTools) }
	var open []string
	for _, rule := range builtIn {
		if rule.Tool != "*" && !isWriting(rule.Tool) && !isServer[rule.Tool] && !slices.Contains(open, rule.Tool) {
			open = append(open, rule.Tool)
		}
	}
	rules := where(builtIn, func(rule policy.Rule) bool { return rule.Tool == "*" || slices.Contains(open, rule.Tool) })
	for _, rule := range general {
		for _, tool := range open {
			if policy.Matches(rule.Tool, syntax, tool) {
				rules = append(rules, on(tool, rule.Level, rule.Subject)...)
			}
		}
	}
	return append(rules, where(builtIn, func(rule policy.Rule) bool {
		overruled := func(other policy.Rule) bool { return other.Tool == rule.Tool && other.Subject == rule.Subject }
		return rule.Tool == "bash" || isServer[rule.Tool] || rule.Level == policy.Deny && (isWriting(rule.Tool) || rule.Tool == "task") &&
			(rule.Subject == "*" || !slices.ContainsFunc(general, overruled))
	})...)
}

// guardSecrets adds what Kilo does as it applies a rule: one that allows every read still asks for .env files.
func guardSecrets(rules ruleList) ruleList {
	guarded := make(ruleList, 0, len(rules)+12)
	for _, rule := range rules {
		if guarded = append(guarded, rule); rule.Level == policy.Allow && rule.Subject == "*" && policy.Matches(rule.Tool, syntax, "read") {
			guarded = append(guarded, readRules()[1:]...)
		}
	}
	return guarded
}
