package claude

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// savedServers is the part of ~/.claude.json that starts anything. The file also holds history and counters, is
// written all day, and can be far past our limits.
type savedServers struct {
	Servers *parse.Value
	// Projects hold the servers that `claude mcp add` adds by default, each for one folder.
	Projects map[string]projectServers
}

type projectServers struct {
	Servers *parse.Value
}

// UnmarshalJSON takes the key only as Claude Code spells it. Go would also take it in other letter cases, and the last
// of those could stand in for the one that runs.
func (p *projectServers) UnmarshalJSON(data []byte) error {
	var keys map[string]json.RawMessage
	if json.Unmarshal(data, &keys) != nil || keys["mcpServers"] == nil {
		return nil //nolint:nilerr // What is no object holds no servers.
	}
	return json.Unmarshal(keys["mcpServers"], &p.Servers)
}

func readServers(path string) (saved savedServers, err error) {
	const maxStateBytes = 256 << 20
	data, err := statefile.Read(path, maxStateBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	var keys map[string]json.RawMessage
	if text, _ := parse.Text(data); err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &keys)
	}
	if err == nil && keys["mcpServers"] != nil {
		err = json.Unmarshal(keys["mcpServers"], &saved.Servers)
	}
	if err == nil && len(keys["projects"]) > 0 && keys["projects"][0] == '{' {
		err = json.Unmarshal(keys["projects"], &saved.Projects)
	}
	maps.DeleteFunc(saved.Projects, func(_ string, p projectServers) bool { return len(p.Servers.Members()) == 0 })
	return saved, statefile.Cause(err)
}

func (s savedServers) equal(other savedServers) bool {
	same := func(a, b *parse.Value) bool { return adapter.ValueDigest(a) == adapter.ValueDigest(b) }
	return same(s.Servers, other.Servers) &&
		maps.EqualFunc(s.Projects, other.Projects, func(a, b projectServers) bool { return same(a.Servers, b.Servers) })
}

// userServers reads the servers in ~/.claude.json.
func userServers(s *adapter.Scan) {
	file := adapter.File{File: s.User().Stat(stateFile(s.Env))}
	saved, err := readServers(file.Path)
	if err != nil {
		s.Fail(file, err)
		return
	}
	if len(file.Links) == 0 {
		s.NoteBusy(file.Real, func() bool {
			now, err := readServers(file.Path)
			return err == nil && now.equal(saved)
		})
	}
	add := func(value *parse.Value, vars map[string]string, key ...string) {
		for _, entry := range (adapter.Entry{Doc: adapter.Doc{File: file, Vars: vars}, Key: key, Value: value}).Children() {
			s.Server(entry)
		}
	}
	add(saved.Servers, nil, "mcpServers")
	switch {
	case s.ReadsExtensions():
		for _, dir := range slices.Sorted(maps.Keys(saved.Projects)) {
			// No agent can start in a folder that is gone.
			if folder := s.User().Stat(filepath.FromSlash(dir)); filepath.IsAbs(dir) && folder.State == snapshot.Folder {
				s.Admit(folder.Real)
				add(saved.Projects[dir].Servers, map[string]string{adapter.FolderVariable: folder.Real}, "projects", dir, "mcpServers")
			}
		}
	case s.AllServers:
		for _, dir := range slices.Compact([]string{s.Start, s.Root, s.Main}) {
			add(saved.Projects[filepath.ToSlash(dir)].Servers, nil, "mcpServers")
		}
	}
}
