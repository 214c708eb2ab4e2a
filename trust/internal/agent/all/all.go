// Package all lists the adapters. Adding an agent adds one line here.
package all

import (
	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/agent/claude"
	"github.com/trustgate/trustgate/trust/internal/agent/codewhale"
	"github.com/trustgate/trustgate/trust/internal/agent/codex"
	"github.com/trustgate/trustgate/trust/internal/agent/opencode"
)

// Adapters are in the order in which agents are named to the user.
var Adapters = []*agent.Adapter{
	opencode.Kilo,

	opencode.Adapter,

	codewhale.Adapter,

	// kortix

	// kilin

	claude.Adapter,

	codex.Adapter,

	// gemini

	// cursor

	// copilot

	// other
}

// Common finds what every agent sets off, whichever config it reads. Only its Nested and Project are used.
var Common = &agent.Adapter{Project: func(*agent.Scan) {}}
