// Package declared reads a project as an agent's manifest says, with no code of that agent's own.
package declared

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// importHops is how far @path is followed.
const importHops = 5

// New returns the adapter of a third party's agent.
func New(m *agents.Manifest) *adapter.Adapter {
	configs := Configs(m)
	return &adapter.Adapter{
		Name:    m.Name,
		Nested:  Nested(m),
		Project: func(s *adapter.Scan) { project(s, m, configs) },
		User: func(s *adapter.Scan) {
			for _, config := range configs {
				config.ReadUser(s, configs[0].User == config.User)
			}
		},
		Merge: func(user, project []adapter.Item) adapter.Settings {
			merged := MergeFiles(project)
			for _, config := range configs {
				config.Merge(merged, user, project)
			}
			adapter.MergeServers(merged, user, project)
			return merged
		},
	}
}

// MergeFiles gives the settings for the files in formats that agents share.
func MergeFiles(project []adapter.Item) adapter.Settings {
	merged := adapter.Settings{}
	claude.MergeShared(merged, nil, project)
	adapter.MergeLimits(merged, project)
	adapter.MergeNames(merged, project)
	return merged
}

func project(s *adapter.Scan, m *agents.Manifest, configs []*Config) {
	// Each file is read in one way only.
	taken := map[string]bool{}
	fresh := func(files []adapter.File) []adapter.File {
		return slices.DeleteFunc(files, func(file adapter.File) bool {
			was := taken[file.Path]
			taken[file.Path] = true
			return was
		})
	}
	// When the home folder is the workspace, the user's own files lie in it. They are exempt for this agent alone.
	for _, config := range configs {
		if own := s.Env.Expand(config.User, s.Env.Lookup); config.User != "" && s.Env.OwnsWorkspace(s.Root) {
			taken[filepath.Join(userdir.Canonical(filepath.Dir(own)), filepath.Base(own))] = true
		}
	}
	for _, dir := range s.Chain() {
		for _, config := range configs {
			for _, file := range fresh(s.Files(dir, config.Path)) {
				if doc, ok := s.Parse(file, config.Dialect); ok {
					s.Apply(doc.Top(config.Table))
					addRepeatedKey(s, file, config.Dialect.Format)
				}
			}
		}
	}
	rank := func(f agents.Files) int {
		return slices.Index([]string{"code", "", "permission", "redirect", "instructions", "inert", "unknown"}, f.Kind)
	}
	for _, rule := range slices.SortedStableFunc(slices.Values(m.Files), func(a, b agents.Files) int { return rank(a) - rank(b) }) {
		for _, glob := range rule.Globs {
			dirs, pattern := Search(s, glob)
			for _, dir := range dirs {
				AddFiles(s, rule, fresh(s.Files(dir, pattern)))
			}
		}
	}
}

// addRepeatedKey holds a file to its bytes if it has a key twice. We read the last value, but a manifest does not say
// whether its agent takes that, the first, or both.
func addRepeatedKey(s *adapter.Scan, file adapter.File, format adapter.Format) {
	document, _ := s.Decode(file, format) // It has been parsed already.
	if found, ok := document.First(parse.DuplicateKey); ok {
		s.Add(file, adapter.Item{Kind: adapter.Unknown, Key: []string{"(repeated)"}, Title: s.Name(file.Path), Line: found.Line,
			Summary: found.What + ", and the agent may take either value", Covers: s.Whole(file)})
	}
}

// nestedName returns the name that a glob such as **/NAME/x looks for at any depth, if the search of the tree can
// find it.
func nestedName(glob string) (name string, ok bool) {
	rest, ok := strings.CutPrefix(glob, "**/")
	name, _, _ = strings.Cut(strings.ToLower(rest), "/")
	return name, ok && name != "*" && !strings.Contains(strings.TrimPrefix(name, "*"), "*")
}

// Nested returns the names for adapter.Adapter.Nested.
func Nested(m *agents.Manifest) (names []string) {
	for _, rule := range m.Files {
		for _, glob := range rule.Globs {
			if name, ok := nestedName(glob); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

// Search returns the folders in which to look for a glob, and the pattern to look for in each.
func Search(s *adapter.Scan, glob string) (dirs []string, pattern string) {
	if name, ok := nestedName(glob); ok {
		return s.Authored(s.With(s.Chain(), name)), strings.TrimPrefix(glob, "**/")
	}
	return s.Chain(), glob
}

// AddFiles adds files that one of a manifest's globs has matched.
func AddFiles(s *adapter.Scan, rule agents.Files, files []adapter.File) {
	files = adapter.WithoutByproducts(files)
	switch cmp.Or(rule.ReadAs, rule.Kind) {
	case "skill":
		claude.SharedSkills(s, files)
	case "mcp":
		claude.Servers(s, files)
	case "ignore":
		s.IgnoreFiles(files)
	case "dotenv":
		// A manifest does not say which variables its agent obeys, so every value counts.
		every := func(string) bool { return true }
		for _, file := range files {
			s.DotenvFile(file, adapter.EnvFile{Configures: every, Restricts: every})
		}
	case "instructions":
		text := adapter.Text{}
		if rule.Imports {
			text.Imports = importHops
		}
		s.Prose(files, text)
	case "code":
		for _, file := range files {
			title := ""
			if rule.Role != "" {
				title = fmt.Sprintf("%s %q", rule.Role, filepath.Base(file.Path))
			}
			s.CodeFile(file, title, adapter.Role(rule.Role))
		}
	default:
		for _, file := range files {
			s.Opaque(file, adapter.Kind(rule.Kind), "is loaded by the agent")
		}
	}
}
