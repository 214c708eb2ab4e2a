package claude

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// SharedName is the name of the table that holds SharedKeys, for MergeShared.
const SharedName = "claude shared"

// The tables by which other agents read Claude Code's files. They give the same items as its own tables,
// and pass over the keys that only Claude Code takes.
var (
	sharedSettings    = &agent.Table{Name: SharedName, Keys: SharedKeys, Other: passOver}
	sharedSkillHeader = &agent.Table{Name: skillHeaderName, Keys: withServers(skillHeader), Other: passOver}
	sharedAgentHeader = &agent.Table{Name: agentHeaderName, Keys: withServers(agentHeader), Other: passOver}
)

func passOver(*agent.Scan, agent.Entry) {}

func withServers(header *agent.Table) func() []agent.Key {
	return func() []agent.Key {
		return append(header.Keys(), agent.Custom("mcpServers mcp-servers", nil, FrontMatterServers))
	}
}

// SharedKeys are the settings that Cursor and Copilot take in Claude Code's form.
func SharedKeys() []agent.Key {
	// These agents do not say which of a project's files wins, so one that switches hooks off is enough.
	hooksOff := agent.Key{Paths: "disableAllHooks", Kind: agent.Permission, Shape: agent.IsBool, Says: "switches off your own hooks too",
		Merge: func(_, project []*parse.Value) policy.Value {
			if slices.ContainsFunc(project, (*parse.Value).IsTrue) {
				return policy.Grants{Members: []string{"working without hooks"}}
			}
			return policy.Grants{}
		}}
	return []agent.Key{
		agent.Custom("hooks.*", agent.IsList, (*agent.Scan).Hooks),
		agent.Custom("enabledPlugins.*", agent.Either(agent.IsBool, agent.IsStrings), EnabledPlugin),
		agent.Custom("extraKnownMarketplaces.*", agent.IsObject, Marketplace),
		hooksOff,
	}
}

// SharedSettings adds what another agent takes from Claude Code's settings files.
func SharedSettings(s *agent.Scan, files []agent.File) {
	s.Load(files, settingsDialect, sharedSettings)
}

// Servers adds the servers in .mcp.json files.
func Servers(s *agent.Scan, files []agent.File) { s.Load(files, serversDialect, servers) }

// SharedSkills adds skills for another agent, wherever they are kept.
func SharedSkills(s *agent.Scan, files []agent.File) {
	s.Skills(files, agent.Text{Header: sharedSkillHeader, SpacedShell: true})
}

// SharedProse adds files for another agent that may carry the front matter and inline shell of a command.
func SharedProse(s *agent.Scan, files []agent.File, noun string) {
	s.Prose(files, agent.Text{Noun: noun, Header: sharedSkillHeader, SpacedShell: true})
}

// SharedAgents adds custom agents in Claude Code's form for another agent.
func SharedAgents(s *agent.Scan, files []agent.File) {
	s.Prose(files, agent.Text{Noun: "agent", Header: sharedAgentHeader})
}

// MergeShared adds the settings for all that the functions in this file found.
func MergeShared(merged agent.Settings, user, project []agent.Item) {
	maps.Copy(merged, sharedSettings.Merge(user, project))
	agent.MergeServers(merged, user, project)
	MergeHooks(merged, SharedName, user, project)
	mergeAgents(merged, user, project)
}

// otherCatalogues returns the catalogues that other agents look for in a marketplace's folder.
func otherCatalogues(s *agent.Scan, from agent.File, dir string) []agent.File {
	folder := s.Read(from, filepath.Clean(dir))
	if folder.State != snapshot.Folder {
		return nil
	}
	return s.Below(folder, "marketplace.json", ".github/plugin/marketplace.json", ".plugin/marketplace.json", ".cursor-plugin/marketplace.json")
}
