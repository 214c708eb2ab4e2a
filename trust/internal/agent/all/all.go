// Package all lists the adapters. Adding an agent adds one line here.
package all

import (
	"github.com/trustgate/trustgate/trust/internal/agent"
	"github.com/trustgate/trustgate/trust/internal/agent/claude"
	"github.com/trustgate/trustgate/trust/internal/agent/codewhale"
	"github.com/trustgate/trustgate/trust/internal/agent/codex"
	"github.com/trustgate/trustgate/trust/internal/agent/copilot"
	"github.com/trustgate/trustgate/trust/internal/agent/cursor"
	"github.com/trustgate/trustgate/trust/internal/agent/gemini"
	"github.com/trustgate/trustgate/trust/internal/agent/git"
	"github.com/trustgate/trustgate/trust/internal/agent/kilin"
	"github.com/trustgate/trustgate/trust/internal/agent/kortix"
	"github.com/trustgate/trustgate/trust/internal/agent/opencode"
	"github.com/trustgate/trustgate/trust/internal/agent/other"
)

// Adapters are in the order in which agents are named to the user.
var Adapters = []*agent.Adapter{
	opencode.Kilo,
	opencode.Adapter,
	codewhale.Adapter,
	kortix.Adapter,
	kilin.Adapter,
	claude.Adapter,
	codex.Adapter,
	gemini.Adapter,
	cursor.Adapter,
	copilot.Adapter,
	other.Adapter,
}

// Common finds what every agent sets off, whichever config it reads. Only its Nested and Project are used.
var Common = git.Adapter
