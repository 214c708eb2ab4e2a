package trust

import (
	"fmt"
	"slices"

	"github.com/trustgate/trustgate/internal/toolpin"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// readPinState reads what earlier commands left for this workspace: the pins that a review showed, and the
// tools that its servers were not allowed to offer. Those join the digest, so that an approval covers just
// the definitions that were shown.
func (w *workspace) readPinState() error {
	servers, launches := map[string]bool{}, false
	for item, launch := range w.launches {
		launches, servers[launch.Name] = true, servers[launch.Name] || item.Role == adapter.RoleServer
	}
	if !launches {
		return nil
	}
	w.pins.shown = w.store.Shown(w.Root, w.pins.configDigest)
	withheld, err := toolpin.For(w.Env.Dirs, w.Root).Withheld()
	if err != nil {
		return err
	}
	w.pins.withheld = slices.DeleteFunc(withheld, func(c toolpin.Change) bool { return !servers[c.Server.Name] })
	var lines []string
	for _, change := range w.pins.withheld {
		lines = append(lines, change.Server.ID+" "+change.Tool.Digest)
	}
	if w.options.Expect != w.digest {
		w.digest = extendDigest(w.digest, lines)
	}
	return nil
}

// onlyNoticesTools is true while an agent runs, or a digest stands in for a receipt. The tools stay withheld,
// so there is no harm for which to stop the work.
func (w *workspace) onlyNoticesTools() bool { return w.options.Since != nil || w.options.Expect != "" }

func (j *judgement) noticeWithheld() {
	if len(j.pins.withheld) == 0 || !j.onlyNoticesTools() {
		return
	}
	var names []string
	for _, change := range j.pins.withheld {
		names = append(names, change.Server.Name)
	}
	j.notices = append(j.notices, fmt.Sprintf("new or changed tools of %s are withheld until you approve them with `trust review`", brief(names)))
}

// toolFindings returns a finding for each withheld tool of a server's package.
func (j *judgement) toolFindings(of *finding, launch lockfile.Launch) (findings []*finding) {
	if of.item.Role != adapter.RoleServer || j.onlyNoticesTools() {
		return nil
	}
	for _, change := range j.pins.withheld {
		if change.Server.Name != launch.Name {
			continue
		}
		f := &finding{derived: true, withheld: &change, change: StatusChanged, item: adapter.Item{
			ID:   fmt.Sprintf("(tools)#%s.%s", change.Server.ID[:8], change.Tool.Name),
			Path: of.item.Path, Line: of.item.Line, Kind: adapter.Instructions, Digest: change.Tool.Digest, Value: parse.NewString(change.Tool.Text),
			Title:   fmt.Sprintf("tool %q of %s", change.Tool.Name, launch.Name),
			Summary: "has a changed definition, and is withheld",
		}}
		if change.Before == "" {
			f.item.Summary = "was not offered before, and is withheld"
		}
		if change.Tool.Instructions {
			f.item.Title, f.item.Summary = "instructions of "+launch.Name, "have changed, and are withheld from the model"
		}
		f.loosens()
		findings = append(findings, f)
	}
	return findings
}

// toolChanges is the difference of a withheld definition from the approved one.
func toolChanges(change *toolpin.Change) string {
	before := change.Before
	if before != "" {
		before += "\n"
	}
	return lineDiff(before, change.Tool.Text+"\n")
}

func (j *judgement) approveTools(approval Approval) error {
	var chosen []toolpin.Change
	for f := range j.all {
		if f.withheld != nil && approval.chooses(f) {
			chosen = append(chosen, *f.withheld)
		}
	}
	j.pins.withheld = slices.DeleteFunc(j.pins.withheld, func(change toolpin.Change) bool { return slices.Contains(chosen, change) })
	return toolpin.For(j.Env.Dirs, j.Root).Approve(chosen)
}
