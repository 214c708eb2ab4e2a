package adapter

import (
	"slices"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// UserServers returns all the servers that the user's own config starts in this workspace.
func (w *Workspace) UserServers(adapter *Adapter) ([]Item, error) {
	items, err := w.UserExtensions(adapter)
	return slices.DeleteFunc(items, func(it Item) bool { return it.Role != RoleServer }), err
}

// UserExtensions returns the servers and plugins that the user's own config names.
func (w *Workspace) UserExtensions(adapter *Adapter) ([]Item, error) {
	s := &Scan{Workspace: w, OfUser: true, AllServers: true, Project: []Item{{Table: ServersTable}}, index: map[string]int{}}
	if adapter.User != nil {
		adapter.User(s)
	}
	for _, section := range adapter.Manifest.Internal.Extensions.Servers {
		for _, entry := range s.Section(section).Children() {
			s.Server(entry)
		}
	}
	return slices.DeleteFunc(s.items, func(it Item) bool { return it.Role != RoleServer && it.Role != RolePlugin }), s.err
}

// ServersIn returns the servers in config that an agent's argument gives it.
func (w *Workspace) ServersIn(argument string, config *parse.Value) []Item {
	s := &Scan{Workspace: w, OfUser: true, index: map[string]int{}}
	file := File{File: &snapshot.File{Path: argument, State: snapshot.Regular}}
	for _, group := range (Doc{File: file, Root: config}).Top(nil).Children() {
		if slices.Contains([]string{"mcpServers", "mcp_servers", "servers"}, group.Name()) {
			for _, entry := range group.Children() {
				s.Server(entry)
			}
		}
	}
	return s.items
}
