package trust

import (
	"context"
	"slices"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// Explanation is what the allowlists say about one item.
type Explanation struct {
	// Root is the workspace, and ID and Digest are the item's.
	Root     string            `json:"-"`
	ID       string            `json:"subject"`
	Digest   string            `json:"digest,omitempty"`
	Findings allowlist.Verdict `json:"findings"`
	// Subjects are the item as each agent reads it. They may hold secrets.
	Subjects []allowlist.Subject `json:"-"`
}

// listObserver is told what the lists make of an item: once for each agent, and for each approved state that is tried.
type listObserver func(id string, subject allowlist.Subject, verdict allowlist.Verdict)

// Explain says what each allowlist makes of each server, plugin and hook in a workspace, and of any other item
// that a list mentions.
func Explain(ctx context.Context, dir string, options Options) ([]Explanation, error) {
	w, err := open(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	seen := map[string]Explanation{}
	w.observer = func(id string, subject allowlist.Subject, verdict allowlist.Verdict) {
		item := seen[id]
		for _, finding := range verdict {
			finding.Detail = safetext.Redact(finding.Detail)
			if (subject.Role != "" || finding.Outcome != allowlist.Unlisted) && !slices.Contains(item.Findings, finding) {
				item.Findings = append(item.Findings, finding)
			}
		}
		if subject.Role != "" || item.Findings != nil {
			item.Subjects = append(item.Subjects, subject)
			seen[id] = item
		}
	}
	report, err := w.check(ctx)
	if err != nil {
		return nil, err
	}
	explained := []Explanation{}
	for _, item := range report.Items {
		if found, ok := seen[item.ID]; ok {
			found.Root, found.ID, found.Digest = report.Root, item.ID, item.Digest
			explained = append(explained, found)
		}
	}
	return explained, nil
}

// CheckSetting returns an error if no agent has this name.
// An allowlist entry for such a setting would match nothing.
func CheckSetting(agent, key string) error {
	dirs, err := userdir.Current()
	if err != nil {
		return fault.New(fault.Settings, "%w", err)
	}
	known, err := agents.Load(agents.Options{Internal: &checking.Options{Dirs: dirs}})
	if err == nil {
		err = checkAgentNames(known, []string{agent}, fault.Usage, "")
	}
	return err
}
