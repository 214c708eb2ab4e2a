// Package pinned forwards to the server package for the commands that have not moved yet. Do not use it.
package pinned

import "github.com/trustgate/trustgate/watch/internal/server"

type (
	Plan    = server.Plan
	Session = server.Session
)

var (
	Prepare       = server.Prepare
	PlanFor       = server.PlanFor
	Resolve       = server.Resolve
	Install       = server.Install
	Store         = server.Store
	Stored        = server.Stored
	PluginFolders = server.PluginFolders
)
