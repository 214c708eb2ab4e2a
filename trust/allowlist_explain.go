package trust

import (
	"context"
	"slices"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/internal/auditlog"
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
			seen[f.item.ID] = item
		}
	}
	for _, item := range r.Items {
		if found, ok := seen[item.ID]; ok {
			found.ID, found.Digest = item.ID, item.Digest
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

// LogBlock records that the caller acted on this report's refusal. The detail says what was not started or was
// ended. Each denied item gets a record that names its package and the list.
func (r *Report) LogBlock(detail string) error {
	if r == nil || r.judged == nil {
		return nil
	}
	entries := r.logEntries("block", allowlist.Denied, allowlist.Unmet)
	for i := range entries {
		entries[i].Detail = detail + ": " + entries[i].Detail
	}
	if len(entries) == 0 {
		entry := auditlog.Entry{Event: "block", Root: r.Root, Digest: r.Digest, Detail: detail}
		for _, item := range r.Items {
			if item.Pending() {
				entry.Items = append(entry.Items, item.ID)
			}
		}
		entries = append(entries, entry)
	}
	return auditlog.AppendFolded(r.judged.Env.Dirs, entries...)
}

// logFindings records what the lists only report. Such a list stops nothing, and so neither does a failure here.
func (r *Report) logFindings() {
	if r != nil && r.judged != nil {
		_ = auditlog.AppendFolded(r.judged.Env.Dirs, r.logEntries("finding", allowlist.Audited)...)
	}
}

func (r *Report) logEntries(event string, outcomes ...allowlist.Outcome) (entries []auditlog.Entry) {
	const maxEntries = 50
	for _, item := range r.Items {
		for _, finding := range item.Findings {
			if slices.Contains(outcomes, finding.Outcome) && len(entries) < maxEntries {
				entry := finding.LogEntry(event)
				entry.Root, entry.Digest, entry.Items = r.Root, r.Digest, []string{item.ID}
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// StartFolders returns the folders below dir that have agent config of their own, such as the projects of a
// monorepo. An agent loads that config only when it is started there.
func StartFolders(ctx context.Context, dir string, options Options) ([]string, error) {
	w, err := load(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	c := &comparison{sides: sides{base: w.Place, head: w.Place}, ctx: ctx, dirs: w.Env.Dirs}
	for _, a := range w.agents {
		c.adapters = append(c.adapters, a.Adapter)
	}
	starts, err := c.otherStarts(&judgement{workspace: w})
	var folders []string
	for _, start := range starts {
		folders = append(folders, start.dir)
	}
	return folders, err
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
