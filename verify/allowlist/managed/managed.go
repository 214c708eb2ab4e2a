package managed

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// Server is a server as somebody's config starts it.
type Server struct {
	Name string
	allowlist.Subject
}

// Options say what to export.
type Options struct {
	allowlist.Options
	// InUse are servers from real config. Each that the lists pass is allowed under its own name and command, which
	// an entry with a range, a digest or no arguments cannot give.
	InUse []Server
}

// File is an agent's managed settings.
type File struct {
	// Text is the whole file, and Values holds its top-level keys, for merging into another.
	Text   []byte
	Values map[string]any
	// Gaps say, in sentences, what the file cannot express.
	Gaps []string
}

// Export returns the lists that are followed, as they apply to this machine now, in the format of the agent "claude",
// "copilot" or "codex". Other agents have no format that tells one server from another.
func Export(agent string, options Options) (File, error) {
	write := map[string]func(*policy) map[string]any{"claude": claude, "copilot": serverLists, "codex": codex}[agent]
	if write == nil {
		return File{}, fault.New(fault.Usage, "%s has no managed settings that match a server by more than its name, and anyone can "+
			"give a denied server an allowed name; export is for claude, copilot and codex", agent)
	}
	p, err := readPolicy(options, time.Now())
	if err != nil {
		return File{}, err
	}
	file := File{Values: write(p)}
	for _, entry := range p.settings {
		if entry.agent == agent && !slices.Contains(p.lockedKeys, entry.key) {
			p.gap("%s is left out: there is no managed lock for that setting", entry.label)
		}
	}
	if file.Gaps = p.gaps; agent == "codex" {
		file.Text, err = toml.Marshal(file.Values)
		return file, err
	}
	file.Text, err = json.MarshalIndent(file.Values, "", "  ")
	file.Text = append(file.Text, '\n')
	return file, err
}

func (p *policy) gap(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.gaps, text) {
		p.gaps = append(p.gaps, text)
	}
}
