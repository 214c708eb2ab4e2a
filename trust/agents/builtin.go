package agents

import (
	"slices"

	"github.com/trustgate/trustgate/internal/agentinfo"
)

// builtin is in the order in which agents are named to the user. The manifests are plain Go values, with no calls in
// them, so that they cost nothing at start-up.
var builtin = []*Manifest{
	&kilo, &openCode, &codewhale, &kortix, &kilin, &claude, &codex, &gemini, &cursor, &copilot,
	&qwen, &amp, &cline, &pi, &auggie, &other,
}

// Builtin returns the manifests of the agents that the gate knows by itself.
func Builtin() []*Manifest { return slices.Clone(builtin) }

// Named returns the manifest of that name, or nil.
func Named(manifests []*Manifest, name string) *Manifest {
	if i := slices.IndexFunc(manifests, func(m *Manifest) bool { return m.Name == name }); i >= 0 {
		return manifests[i]
	}
	return nil
}

// Gaps that several agents have.
const (
	projectSwitchesHookOff = "a project can switch the hook off; only the shim catches that"
	onlyTheShim            = "it has only a shim, so nothing is checked when an editor or another program starts it by its full path"
)

// other stands for all the agents that have no Go code of their own.
var other = Manifest{Name: "other", Internal: agentinfo.Facts{Reader: "other"}}
