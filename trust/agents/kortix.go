package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

var kortix = Manifest{
	Name: "kortix",
	Internal: agentinfo.Facts{
		Reader: "kortix",
		Pins:   agentinfo.Pins{Delegates: true, Unenforced: "it runs in Kortix's own sandbox"},
		Install: agentinfo.Install{
			Gaps: []string{"it runs in a remote sandbox; judge its config with `trust diff` before it is merged"},
		},
	},
}
