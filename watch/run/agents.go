package run

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/agents"
)

// agent is the manifest of the agent that a command starts. It is the zero value for a command that we do not know.
type agent agents.Manifest

// agentFor finds the agent that a command or an npm package spec names.
func agentFor(known []*agents.Manifest, word string) (*agent, bool) {
	spec := word
	if at := strings.LastIndexByte(word, '@'); at > 0 {
		spec = word[:at]
	}
	command := strings.ToLower(filepath.Base(word))
	if extension := filepath.Ext(command); slices.Contains(words(".exe .cmd .bat .js"), extension) {
		command = strings.TrimSuffix(command, extension)
	}
	for _, m := range known {
		if slices.Contains(m.Commands, command) || slices.Contains(m.Packages, spec) {
			return (*agent)(m), true
		}
	}
	return &agent{}, false
}

// role is what an argument means for the gate. agents.Arguments explains each.
type role int

// Those from roleCheckout on need no value.
const (
	roleSwitch role = iota
	roleValue
	roleFolder
	roleFolders
	roleConfig
	roleConfigs
	roleUserConfig
	roleProfile
	roleCheckout
	roleServer
	roleElsewhere
)

func (a *agent) roleOf(name string) (role, bool) {
	// The yargs parser also accepts --adminPolicy for --admin-policy.
	fold := func(s string) string {
		if rest, long := strings.CutPrefix(s, "--"); long {
			return "--" + strings.ToLower(strings.ReplaceAll(rest, "-", ""))
		}
		return s
	}
	args := &a.Arguments
	for r, names := range [...][]string{
		roleSwitch: args.Switches, roleValue: args.Values, roleFolder: args.Folder, roleFolders: args.Folders,
		roleConfig: args.Config, roleConfigs: args.Configs, roleUserConfig: args.UserConfig,
		roleProfile: a.Internal.Launch.ProfileFlags, roleCheckout: args.Checkout, roleServer: args.Server,
		roleElsewhere: args.Elsewhere,
	} {
		if slices.ContainsFunc(names, func(known string) bool { return fold(known) == fold(name) }) {
			return role(r), true
		}
	}
	return 0, false
}

// ignores reports whether the agent's own restricted start leaves out a path of a report.
func (a *agent) ignores(name string) bool {
	return slices.ContainsFunc(a.Restrict.Ignores, func(path string) bool {
		path, atRoot := strings.CutPrefix(path, "/")
		switch isFolder := strings.HasSuffix(path, "/"); {
		case atRoot:
			return name == path || isFolder && strings.HasPrefix(name+"/", path)
		case isFolder:
			return strings.Contains("/"+name+"/", "/"+path)
		}
		return strings.HasSuffix("/"+name, "/"+path)
	})
}

func words(list string) []string { return strings.Fields(list) }
