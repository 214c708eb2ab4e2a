package trust

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/receipt"
)

// Confinement says whether an item runs in a sandbox.
type Confinement string

// ConfinementEnforced means that under `trust run`, or through `trust exec`, the item has only its grants or does
// not start. Treat any other value as ConfinementNone.
const (
	ConfinementEnforced Confinement = "enforced"
	ConfinementNone     Confinement = "none"
)

// confinementKey is what a choice is kept under. A server keeps its own through edits and moves between files.
func confinementKey(item adapter.Item) string {
	if item.Role == adapter.RoleServer {
		return "server " + item.Name
	}
	return item.ID
}

// confinement returns the choices that hold for this judgement.
func (j *judgement) confinement() receipt.Confinement {
	j.confinementOnce.Do(func() {
		switch {
		case j.planned != nil:
			j.confined = *j.planned
		case j.receipt != nil:
			j.confined = j.receipt.Confinement
		case j.expected:
			// A digest stands in for an approval, but lifts no confinement.
			if stored, _ := j.loadReceipt(); stored != nil {
				j.confined = stored.Confinement
			}
			j.confined.Default = j.confined.Default || j.alwaysConfines()
		}
	})
	return j.confined
}

// commandFacts are worked out once, so that a workspace with thousands of commands takes no quadratic time.
type commandFacts struct {
	// readers holds, by item ID, each agent that has the item as a command.
	readers map[string][]commandReader
	// variables are the project's, by the agent's name, and servers its entries, by the agent's and the server's.
	variables map[string]map[string]string
	servers   map[[2]string][]*finding
	// gateFolder is one of the gate's own folders that lies in the workspace.
	gateFolder string
	// lost holds the file and table of each confined item of the latest approval that has gone.
	lost map[[2]string]bool
}

type commandReader struct {
	agent   int
	finding *finding
}

func (j *judgement) facts() *commandFacts {
	j.commandFactsOnce.Do(func() { j.commandFacts = j.gatherFacts() })
	return j.commandFacts
}

func (j *judgement) gatherFacts() *commandFacts {
	facts := &commandFacts{readers: map[string][]commandReader{}, variables: map[string]map[string]string{},
		servers: map[[2]string][]*finding{}, gateFolder: j.Env.Overlapping(j.Root), lost: map[[2]string]bool{}}
	for i, a := range j.agents {
		facts.variables[a.Name] = j.projectVariables(i)
		for _, f := range j.findings[i] {
			if f.change == StatusRemoved {
				continue
			}
			if f.item.Command != nil {
				facts.readers[f.item.ID] = append(facts.readers[f.item.ID], commandReader{i, f})
			}
			if key := [2]string{a.Name, f.item.Name}; f.item.Role == adapter.RoleServer {
				facts.servers[key] = append(facts.servers[key], f)
			}
		}
	}
	confined := map[string]bool{}
	for _, entry := range j.confinement().Items {
		for _, id := range entry.IDs {
			confined[id] = true
		}
	}
	for _, old := range cmp.Or(j.state, &receipt.State{}).Records {
		if confined[old.ID] && facts.readers[old.ID] == nil {
			facts.lost[[2]string{old.Path, old.Table}] = true
		}
	}
	return facts
}

// alwaysConfines reads the standing choice. Settings that cannot be read choose the safer way.
func (w *workspace) alwaysConfines() bool {
	chosen, err := settings.Load(w.Env.Dirs)
	return err != nil || chosen.For(w.Env.Dirs, w.Root).Confine.Always()
}

// grantsOf returns what a finding runs with or, while it is pending, would be approved with. It is nil if that is
// the user's rights.
func (j *judgement) grantsOf(f *finding) *Grants {
	if f.item.Command == nil || f.change == StatusRemoved {
		return nil
	}
	entry, chosen := j.confinement().Items[confinementKey(f.item)]
	if isNew := f.pending() || f.preapproved; !chosen && isNew {
		// One that takes the place of a confined item may be that item under another name.
		entry.Unconfined = !j.choices.Confine.Always() && !j.facts().lost[[2]string{f.item.Path, f.item.Table}]
	} else if !chosen {
		entry.Unconfined = !j.confinement().Default
	}
	switch {
	case entry.Unconfined:
		return nil
	case chosen && j.isOlderVersion(f) && j.itemObstacle(f) != "":
		// Going back must shed nothing, so it stays confined, and does not start.
	case j.itemObstacle(f) != "", !slices.Contains(entry.IDs, f.item.ID) && j.whyUnconfinable(f) != "":
		return nil
	}
	return j.absolute(entry)
}

// isOlderVersion reports whether a finding is approved with a command that the latest approval does not hold.
func (j *judgement) isOlderVersion(f *finding) bool {
	return f.status == StatusApproved && !f.preapproved && j.state != nil &&
		!slices.ContainsFunc(j.state.Records, func(r receipt.Record) bool {
			return r.Holds() && r.ID == f.item.ID && (r.Digest == f.item.Digest || r.CommandDigest == f.item.CommandDigest)
		})
}

// listedGrants is grantsOf as an allowlist writes them: a path in the workspace is relative, and one in the home
// folder begins with ~.
func (j *judgement) listedGrants(f *finding) *Grants {
	grants := j.grantsOf(cmp.Or(f.offeredTo, f))
	if grants == nil {
		return nil
	}
	for _, paths := range [][]string{grants.Read, grants.Write} {
		for i, path := range paths {
			if inside, _ := filepath.Rel(j.Root, path); filepath.IsLocal(inside) {
				paths[i] = inside
			} else if inside, _ := filepath.Rel(j.Env.Home, path); filepath.IsLocal(inside) {
				paths[i] = "~/" + inside
			}
		}
	}
	return grants
}

// describeConfinement fills in an item's confinement, and notes what a reviewer must know about it.
func (j *judgement) describeConfinement(item *Item, findings []*finding) {
	f := findings[max(0, slices.IndexFunc(findings, func(f *finding) bool { return f.item.Command != nil }))]
	if item.Kind != KindCode || f.derived || f.change == StatusRemoved {
		return
	}
	if item.Grants = j.grantsOf(f); item.Grants == nil {
		item.Confinement, item.UnconfinedBecause = ConfinementNone, j.whyUnconfinable(f)
		if item.UnconfinedBecause != "" && (j.confinement().Default || j.choices.Confine.Always()) {
			item.Notes = append(item.Notes, "runs with your rights, unconfined: "+item.UnconfinedBecause)
		}
		return
	}
	item.Confinement = ConfinementEnforced
	item.Notes = append(item.Notes, "confined under `trust run` and `trust exec`: "+item.Grants.Describe(j.Root))
	var barred []string
	why := ""
	for _, reader := range j.facts().readers[item.ID] {
		if obstacle := cmp.Or(j.itemObstacle(f), j.agentObstacle(reader.agent, reader.finding, nil)); obstacle != "" {
			barred, why = append(barred, j.agents[reader.agent].Name), cmp.Or(why, obstacle)
		}
	}
	if len(barred) > 0 {
		item.Notes = append(item.Notes, fmt.Sprintf("`trust run` will not start %s while it is confined: %s", brief(barred), why))
	}
}

// unwrappedNotices tells of the confined items of an agent that was started without `trust run`.
func (r *Report) unwrappedNotices() []string {
	var names []string
	for _, item := range r.Items {
		if _, viaExec := withoutExec(item.Command); item.Confinement == ConfinementEnforced && !viaExec {
			names = append(names, item.Title)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"this agent was not started by `trust run`, so these run unconfined: " + brief(names)}
}

// planConfinement returns the choices that will hold after an approval.
func (j *judgement) planConfinement(approval Approval) (*receipt.Confinement, error) {
	if folder := j.Env.Overlapping(j.Root); folder != "" && (approval.Confine || approval.Grants != nil) {
		return nil, fault.New(fault.Usage, "nothing can be confined here, since the workspace holds the gate's own folder %s", folder)
	}
	plan, asked, isStricter := j.confinement().Clone(), map[string]bool{}, false
	var others []string
	for f := range j.all {
		if f.item.Command == nil || f.change == StatusRemoved {
			continue
		}
		key, isChosen := confinementKey(f.item), approval.chooses(f)
		grants, isAsked := approval.Grants[f.item.ID]
		switch {
		case f.pending() && !isChosen:
		case j.grantsOf(f) != nil || (isAsked || approval.Confine && isChosen) && j.whyUnconfinable(f) == "":
			plan.Confine(key, f.item.ID)
			isStricter = isStricter || j.grantsOf(f) == nil
			if err := j.changeGrants(&plan, key, grants, Grants{}); err != nil {
				return nil, err
			}
			asked[f.item.ID] = true
		case j.whyUnconfinable(f) == "":
			others = append(others, key)
		}
	}
	for id := range approval.Grants {
		if !asked[id] {
			return nil, fault.New(fault.Usage, "%s is not an item of this approval that can be confined", id)
		}
	}
	if isStricter {
		// What only an older state holds is confined from now on, so that going back sheds nothing.
		maps.DeleteFunc(plan.Items, func(_ string, entry receipt.Confined) bool { return entry.Unconfined })
	}
	for _, key := range others {
		if _, chosen := plan.Items[key]; !chosen && plan.Default {
			plan.Items[key] = receipt.Confined{Unconfined: true}
		}
	}
	return &plan, nil
}
