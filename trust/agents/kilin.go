package agents

import "github.com/trustgate/trustgate/internal/agentinfo"

var kilin = Manifest{
	Name: "kilin",
	Internal: agentinfo.Facts{
		Reader: "kilin",
		Pins:   agentinfo.Pins{Delegates: true},
		Install: agentinfo.Install{
			Gaps: []string{
				"it has no hooks; the agents that it starts go through their own shims, " +
					"and `trust check` judges its workflows",
			},
		},
	},
}
