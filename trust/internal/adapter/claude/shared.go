package claude

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// SharedName is the name of the table that holds SharedKeys, for MergeShared.
const SharedName = "claude shared"

// The tables by which other agents read Claude Code's files. They give the same items as its own tables,
// and pass over the keys that only Claude Code takes.
var (
	sharedSettings    = &adapter.Table{Name: SharedName, Keys: SharedKeys, Other: passOver}
	sharedSkillHeader = &adapter.Table{Name: skillHeaderName, Keys: withServers(skillHeader), Other: passOver}
	sharedAgentHeader = &adapter.Table{Name: agentHeaderName, Keys: withServers(agentHeader), Other: passOver}
)

func passOver(*adapter.Scan, adapter.Entry) {}

func withServers(header *adapter.Table) func() []adapter.Key {
	return func() []adapter.Key {
		return append(header.Keys(), adapter.Custom("mcpServers mcp-servers", nil, FrontMatterServers))
	}
}

// SharedKeys are the settings that Cursor and Copilot take in Claude Code's form.
func SharedKeys() []adapter.Key {
	// These agents do not say which of a project's files wins, so one that switches hooks off is enough.
	hooksOff := adapter.Key{Paths: "disableAllHooks", Kind: adapter.Permission, Shape: adapter.IsBool, Says: "switches off your own hooks too",
		Merge: func(_, project []*parse.Value) policy.Value {
			if slices.ContainsFunc(project, (*parse.Value).IsTrue) {
				return policy.Grants{Members: []string{"working without hooks"}}
			}
			return policy.Grants{}
		}}
	return []adapter.Key{
		adapter.Custom("hooks.*", adapter.IsList, (*adapter.Scan).Hooks),
		adapter.Custom("enabledPlugins.*", adapter.Either(adapter.IsBool, adapter.IsStrings), EnabledPlugin),
		adapter.Custom("extraKnownMarketplaces.*", adapter.IsObject, Marketplace),
		hooksOff,
	}
}

// SharedSettings adds what another agent takes from Claude Code's settings files.
func SharedSettings(s *adapter.Scan, files []adapter.File) {
	s.Load(files, settingsDialect, sharedSettings)
}

// Servers adds the servers in .mcp.json files.
func Servers(s *adapter.Scan, files []adapter.File) { s.Load(files, serversDialect, servers) }

// SharedSkills adds skills for another agent, wherever they are kept.
func SharedSkills(s *adapter.Scan, files []adapter.File) {
	s.Skills(files, adapter.Text{Header: sharedSkillHeader, SpacedShell: true})
}

// SharedProse adds files for another agent that may carry the front matter and inline shell of a command.
func SharedProse(s *adapter.Scan, files []adapter.File, noun string) {
	s.Prose(files, adapter.Text{Noun: noun, Header: sharedSkillHeader, SpacedShell: true})
}

// SharedAgents adds custom agents in Claude Code's form for another agent.
func SharedAgents(s *adapter.Scan, files []adapter.File) {
	s.Prose(files, adapter.Text{Noun: "agent", Header: sharedAgentHeader})
}

// MergeShared adds the settings for all that the functions in this file found.
func MergeShared(merged adapter.Settings, user, project []adapter.Item) {
	maps.Copy(merged, sharedSettings.Merge(user, project))
	adapter.MergeServers(merged, user, project)
	MergeHooks(merged, SharedName, user, project)
	mergeAgents(merged, user, project)
}

// otherCatalogues returns the catalogues that other agents look for in a marketplace's folder.
func otherCatalogues(s *adapter.Scan, from adapter.File, dir string) []adapter.File {
	folder := s.Read(from, filepath.Clean(dir))
	if folder.State != snapshot.Folder {
		return nil
	}
	return s.Below(folder, "marketplace.json", ".github/plugin/marketplace.json", ".plugin/marketplace.json", ".cursor-plugin/marketplace.json")
}
