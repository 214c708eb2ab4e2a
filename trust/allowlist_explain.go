package trust

import (
	"slices"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/adapter/all"
	"github.com/trustgate/trustgate/trust/internal/adapter/declared"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// Explanation is what the allowlists say about one item.
type Explanation struct {
	// ID and Digest are the item's.
	ID       string            `json:"subject"`
	Digest   string            `json:"digest,omitempty"`
	Findings allowlist.Verdict `json:"findings"`
	// Root is the item's workspace, and Name a server's own name.
	Root string `json:"-"`
	Name string `json:"-"`
	// Subjects are the item as each agent reads it. They may hold secrets.
	Subjects []allowlist.Subject `json:"-"`
}

// Explain says what each allowlist makes of each item that runs code or names a server, and of any other item that
// a list mentions. Given the names of agents, it takes only their items.
func (r *Report) Explain(names ...string) ([]Explanation, error) {
	explained := []Explanation{}
	if r == nil || r.judged == nil {
		return explained, nil
	}
	j, seen := r.judged, map[string]Explanation{}
	for i, a := range j.agents {
		for _, f := range j.findings[i] {
			runs := f.item.Role != "" || len(f.item.Launches) > 0
			if f.change == StatusRemoved || len(names) > 0 && !slices.Contains(names, a.Name) || !runs && mentions(f.listed) == nil {
				continue
			}
			subject, err := j.subjectOf(a, f)
			if err != nil {
				return nil, err
			}
			item := seen[f.item.ID]
			if item.Findings = appendFindings(item.Findings, f.listed); !f.derived {
				item.Subjects = append(item.Subjects, subject)
			}
			item.Name = f.item.Name
			seen[f.item.ID] = item
		}
	}
	for _, item := range r.Items {
		if found, ok := seen[item.ID]; ok {
			found.Root, found.ID, found.Digest = r.Root, item.ID, item.Digest
			for i := range found.Subjects {
				found.Subjects[i].SharedDigest = item.Digest
			}
			explained = append(explained, found)
		}
	}
	return explained, nil
}

// mentions returns the findings that say anything.
func mentions(verdict allowlist.Verdict) (findings allowlist.Verdict) {
	for _, f := range verdict {
		if f.Outcome != allowlist.Unlisted || f.Exception != "" || f.Unchecked != "" {
			findings = append(findings, f)
		}
	}
	return findings
}

// appendFindings adds those that are new, without their secrets.
func appendFindings(findings, more allowlist.Verdict) allowlist.Verdict {
	for _, f := range more {
		f.Detail, f.Package, f.Unchecked = safetext.Redact(f.Detail), safetext.Redact(f.Package), safetext.Redact(f.Unchecked)
		if !slices.Contains(findings, f) {
			findings = append(findings, f)
		}
	}
	return findings
}

// CheckSetting returns an error if no agent has this name, or if the agent has no setting with this dotted key.
// An allowlist's entry for such a setting would match nothing.
func CheckSetting(agent, key string) error {
	dirs, err := userdir.Current()
	if err != nil {
		return fault.New(fault.Settings, "%w", err)
	}
	known, err := agents.Load(agents.Options{Internal: &checking.Options{Dirs: dirs}})
	if err == nil {
		err = checkAgentNames(known, []string{agent}, fault.Usage, "")
	}
	if err != nil {
		return err
	}
	manifest := agents.Named(known, agent)
	tables := slices.Clone(all.For([]*agents.Manifest{manifest})[0].Tables)
	for _, config := range declared.Configs(manifest) {
		tables = append(tables, config.Table)
	}
	byFlag := slices.ContainsFunc(manifest.Internal.Launch.Settings, func(flag agentinfo.SettingFlag) bool { return flag.Key == key })
	if len(tables) == 0 || byFlag || slices.ContainsFunc(tables, func(table *adapter.Table) bool { return table.Knows(key) }) {
		return nil
	}
	return fault.New(fault.Usage, "%s has no setting named %q; correct it, or pass --allow-unknown-settings if the agent is newer than trust",
		agent, key)
}
