package managed

import (
	"regexp"
	"slices"
	"strings"
)

// serverEntry is an element of allowedMcpServers or deniedMcpServers.
type serverEntry struct {
	Command []string `json:"serverCommand,omitempty"`
	URL     string   `json:"serverUrl,omitempty"`
}

func serverEntries(rules []rule) []serverEntry {
	entries := []serverEntry{}
	for _, r := range rules {
		for _, argv := range r.commands {
			entries = append(entries, serverEntry{Command: argv})
		}
		// A * in an address that is in use would read as a wildcard.
		if r.url != "" && !strings.Contains(r.url, "*") {
			entries = append(entries, serverEntry{URL: r.url})
		}
		if r.url != "" && !r.exact {
			entries = append(entries, serverEntry{URL: strings.TrimSuffix(r.url, "/") + "/*"})
		}
	}
	return entries
}

// serverLists is the format that Claude Code and Copilot CLI share.
func serverLists(p *policy) map[string]any {
	values := map[string]any{}
	if len(p.denied) > 0 {
		values["deniedMcpServers"] = serverEntries(p.denied)
	}
	if !p.closed {
		for _, label := range p.denies {
			p.gap("%s stops only the usual ways to write it, with no arguments; only a list that enforces stops the rest", label)
		}
		return values
	}
	values["allowedMcpServers"] = serverEntries(p.allowed)
	for _, r := range p.allowed {
		if len(r.commands) > 0 && !r.exact {
			p.gap("%s allows only exact commands, such as `%s`; other versions and arguments will not start", r.label, strings.Join(r.commands[0], " "))
		}
	}
	return values
}

func claude(p *policy) map[string]any {
	values := serverLists(p)
	if p.closed {
		values["allowManagedMcpServersOnly"] = true
	}
	const key = "permissions.defaultMode"
	denied := slices.DeleteFunc(strings.Fields("bypassPermissions auto acceptEdits default dontAsk plan"), func(mode string) bool {
		return p.passesSetting("claude", key, mode)
	})
	if slices.Contains(denied, "bypassPermissions") {
		if values["permissions"] = map[string]string{"disableBypassPermissionsMode": "disable"}; len(denied) == 1 {
			p.lockedKeys = append(p.lockedKeys, strings.ToLower(key))
		}
	}
	return values
}

// Codex's requirements allow one identity under each server's name, and have no way to deny.
type (
	codexServer struct {
		Identity codexIdentity `toml:"identity,inline"`
	}
	codexIdentity struct {
		Command *codexCommand `toml:"command,omitempty"`
		URL     *codexMatch   `toml:"url,omitempty"`
	}
	codexCommand struct {
		Executable string       `toml:"executable"`
		Args       []codexMatch `toml:"args"`
	}
	codexMatch struct {
		Match      string  `toml:"match"`
		Value      *string `toml:"value,omitempty"`
		Expression string  `toml:"expression,omitempty"`
	}
)

func codex(p *policy) map[string]any {
	values := map[string]any{}
	for _, lock := range [][3]string{
		{"sandbox_mode", "allowed_sandbox_modes", "read-only workspace-write danger-full-access"},
		{"approval_policy", "allowed_approval_policies", "on-request untrusted never"},
		{"web_search", "allowed_web_search_modes", "disabled cached live"},
	} {
		all := strings.Fields(lock[2])
		kept := slices.DeleteFunc(slices.Clone(all), func(value string) bool { return !p.passesSetting("codex", lock[0], value) })
		// Codex does not start without the first value of each.
		if len(kept) < len(all) && slices.Contains(kept, all[0]) {
			values[lock[1]], p.lockedKeys = kept, append(p.lockedKeys, lock[0])
		}
	}
	if !p.closed {
		for _, label := range p.denies {
			p.gap("%s is left out: Codex can only name the servers that may start, which needs a list that enforces", label)
		}
		return values
	}
	servers := map[string]codexServer{}
	for _, r := range p.allowed {
		names := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return servers[name] != codexServer{} })
		for _, name := range names {
			servers[name] = codexServer{identityOf(r)}
		}
		if what := r.url; len(names) == 0 && !r.exact {
			p.gap("%s is left out: Codex takes one command for each name, and it has no name of its own", r.label)
		} else if !r.exact {
			if len(r.commands) > 0 {
				what = strings.Join(r.commands[0], " ")
			}
			p.gap("%s starts only under the name %s, and as `%s`", r.label, strings.Join(names, " or "), what)
		}
	}
	// Once any plugin has a list of servers, those of every other plugin stop.
	values["mcp_servers"] = servers
	values["plugins"] = map[string]any{"none@trustgate": map[string]any{"mcp_servers": struct{}{}}}
	p.gap("no plugin's server will start")
	return values
}

func identityOf(r rule) codexIdentity {
	exactly := func(value string) codexMatch { return codexMatch{Match: "exact", Value: &value} }
	switch {
	case len(r.commands) == 0 && r.exact:
		return codexIdentity{URL: new(exactly(r.url))}
	case len(r.commands) == 0:
		return codexIdentity{URL: &codexMatch{Match: "regex", Expression: regexp.QuoteMeta(strings.TrimSuffix(r.url, "/")) + `(/[\w~-]+)*/?`}}
	}
	usual := r.commands[0]
	command := &codexCommand{Executable: usual[0], Args: []codexMatch{}}
	for i := 1; i < len(usual); i++ {
		// The other commands that differ from the usual one only here pass too.
		var words []string
		for _, argv := range r.commands {
			if len(argv) == len(usual) && slices.Equal(argv[:i], usual[:i]) && slices.Equal(argv[i+1:], usual[i+1:]) {
				words = append(words, regexp.QuoteMeta(argv[i]))
			}
		}
		if r.anyVersion != "" && len(words) > 1 && strings.HasPrefix(usual[i], r.anyVersion) {
			words = append(words, regexp.QuoteMeta(r.anyVersion)+regexp.QuoteMeta(versionMark(usual[0]))+`v?\d+(\.\d+)*`)
		}
		match := exactly(usual[i])
		if len(words) > 1 {
			match = codexMatch{Match: "regex", Expression: strings.Join(words, "|")}
		}
		command.Args = append(command.Args, match)
	}
	return codexIdentity{Command: command}
}

// versionMark is what stands between a name and its version. Any other mark could start another kind of address.
func versionMark(launcher string) string {
	switch launcher {
	case "uvx":
		return "=="
	case "docker":
		return ":"
	}
	return "@"
}
