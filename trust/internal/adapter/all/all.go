// Package all lists the adapters. Adding an agent adds one line here.
package all

import (
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/adapter/codewhale"
	"github.com/trustgate/trustgate/trust/internal/adapter/codex"
	"github.com/trustgate/trustgate/trust/internal/adapter/copilot"
	"github.com/trustgate/trustgate/trust/internal/adapter/cursor"
	"github.com/trustgate/trustgate/trust/internal/adapter/gemini"
	"github.com/trustgate/trustgate/trust/internal/adapter/git"
	"github.com/trustgate/trustgate/trust/internal/adapter/kilin"
	"github.com/trustgate/trustgate/trust/internal/adapter/kortix"
	"github.com/trustgate/trustgate/trust/internal/adapter/opencode"
	"github.com/trustgate/trustgate/trust/internal/adapter/other"
)

// Adapters are in the order in which agents are named to the user.
var Adapters = []*adapter.Adapter{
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
