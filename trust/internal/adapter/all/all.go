// Package all gives each agent's manifest the adapter that reads its files.
package all

import (
	"slices"

	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/claude"
	"github.com/trustgate/trustgate/trust/internal/adapter/codewhale"
	"github.com/trustgate/trustgate/trust/internal/adapter/codex"
	"github.com/trustgate/trustgate/trust/internal/adapter/copilot"
	"github.com/trustgate/trustgate/trust/internal/adapter/cursor"
	"github.com/trustgate/trustgate/trust/internal/adapter/declared"
	"github.com/trustgate/trustgate/trust/internal/adapter/gemini"
	"github.com/trustgate/trustgate/trust/internal/adapter/git"
	"github.com/trustgate/trustgate/trust/internal/adapter/kilin"
	"github.com/trustgate/trustgate/trust/internal/adapter/kortix"
	"github.com/trustgate/trustgate/trust/internal/adapter/opencode"
	"github.com/trustgate/trustgate/trust/internal/adapter/other"
)

// Readers are the adapters written in Go, which a built-in manifest names as its Reader.
var Readers = []*adapter.Adapter{
	opencode.Kilo, opencode.Adapter, codewhale.Adapter, kortix.Adapter, kilin.Adapter, claude.Adapter, codex.Adapter,
	gemini.Adapter, cursor.Adapter, copilot.Adapter, other.Adapter,
}

// Common finds what every agent sets off, whichever config it reads. Only its Nested and Project are used.
var Common = git.Adapter

// For returns the adapters of the agents that are judged together.
func For(manifests []*agents.Manifest) []*adapter.Adapter {
	// Gemini CLI reads a project's .env whatever else is there.
	envJudged := agents.Named(manifests, gemini.Adapter.Name) != nil && agents.Named(manifests, other.Adapter.Name) != nil
	adapters := make([]*adapter.Adapter, len(manifests))
	for i, m := range manifests {
		switch at := slices.IndexFunc(Readers, func(a *adapter.Adapter) bool { return a.Name == m.Internal.Reader }); {
		case at >= 0:
			adapters[i] = new(*Readers[at])
		case m.Internal.CoveredBy == other.Adapter.Name:
			adapters[i] = other.For(m, envJudged)
		default:
			adapters[i] = declared.New(m)
		}
		adapters[i].Manifest = m
	}
	return adapters
}
