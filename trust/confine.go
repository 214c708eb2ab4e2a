package trust

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/settings"
	"github.com/trustgate/trustgate/lockfile"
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
	// variables are the project's, by the agent's position.
	variables []map[string]string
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
	facts := &commandFacts{readers: map[string][]commandReader{}, gateFolder: j.Env.Overlapping(j.Root), lost: map[[2]string]bool{}}
	for i, findings := range j.findings {
		facts.variables = append(facts.variables, j.projectVariables(i))
		for _, f := range findings {
			if f.item.Command != nil && f.change != StatusRemoved {
				facts.readers[f.item.ID] = append(facts.readers[f.item.ID], commandReader{i, f})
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
	if entry.Unconfined || j.itemObstacle(f) != "" || !slices.Contains(entry.IDs, f.item.ID) && j.whyUnconfinable(f) != "" {
		return nil
	}
	return j.absolute(entry)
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

// whyUnconfinable says why no agent that reads an item can have it confined, or is empty.
func (j *judgement) whyUnconfinable(f *finding) string {
	why := j.itemObstacle(f)
	if why != "" {
		return why
	}
	if runtime.GOOS != "linux" {
		return "confinement needs Linux"
	}
	if folder := j.facts().gateFolder; folder != "" {
		return "the workspace holds the gate's own folder " + folder
	}
	for _, reader := range j.facts().readers[f.item.ID] {
		obstacle := j.agentObstacle(reader.agent, reader.finding)
		if why = cmp.Or(why, obstacle); obstacle == "" {
			return ""
		}
	}
	return why
}

// itemObstacle says what keeps an item from being confined, whoever starts it.
func (j *judgement) itemObstacle(f *finding) string {
	item := f.item
	switch entry := entryOf(item); {
	case item.Role == adapter.RolePlugin:
		return "it runs inside the agent"
	case item.Command == nil || item.Role != adapter.RoleServer && item.Role != adapter.RoleHook:
		return "only the commands of servers and hooks can be confined"
	case item.URL != "" || entry.Get("headersHelper") != nil || entry.Get("http_headers_helper") != nil:
		return "the agent connects to it, and runs its helper itself"
	case entry.Get("command").Strings() == nil:
		return "its command is written in a way that the gate cannot wrap"
	}
	for _, launch := range item.Launches {
		if launch.Ecosystem == lockfile.OCI {
			return "it runs in a container engine, which the sandbox does not reach"
		}
		// A pending one may still get its pin.
		if j.pinID(f, launch) == "" && (!f.pending() || launch.Key() == "") && !launch.OwnCopy && !j.meansOwnCopy(launch) {
			return "it downloads " + launch.String() + " at each start, with no pin"
		}
	}
	return ""
}

// isPinnedServer reports whether an item's whole command is one package launch, which the launcher's shim receives.
func isPinnedServer(item adapter.Item) bool {
	if item.Role != adapter.RoleServer || len(item.Launches) != 1 {
		return false
	}
	launch := item.Launches[0]
	program, _, _ := strings.Cut(launch.Launcher, " ")
	return item.Command[0] == program && launch.Bypass == "" && !launch.OwnCopy
}

// agentObstacle says why `trust run` cannot make the agent at a position confine an item.
func (j *judgement) agentObstacle(agent int, f *finding) string {
	a, item := j.agents[agent], f.item
	variables := slices.Concat(item.EnvNames, slices.Sorted(maps.Keys(j.facts().variables[agent])))
	_, viaExec := withoutExec(item.Command)
	if i := slices.IndexFunc(variables, func(name string) bool { return actsBeforeSandbox(name, viaExec) }); i >= 0 {
		return "the project sets " + variables[i] + ", which takes effect before the sandbox does"
	}
	wrap, entry := a.Manifest.Internal.Pins.Wrap, entryOf(item)
	switch {
	case entry.Get("envFile") != nil:
		return "its file of variables takes effect before the sandbox does"
	case viaExec:
		return ""
	case isPinnedServer(item) && j.meansOwnCopy(item.Launches[0]):
		return "it runs the project's own copy of a package; name that copy by its path"
	case isPinnedServer(item):
		return j.whyUnenforced(a, item, item.Launches[0])
	case item.Role == adapter.RoleHook && wrap.Form != agentinfo.ShellPrefix:
		return a.Name + " has no way to wrap a hook"
	case wrap.Form == "":
		return a.Name + " has no way to wrap this server; start it with `trust exec --` in its entry"
	case strings.Contains(strings.Join(item.Command, " "), "CLAUDE_PLUGIN_") || !slices.Contains(wrap.Files, filepath.Ext(item.Path)),
		wrap.Form != agentinfo.ShellPrefix && j.isInOwnPlugin(item):
		return "a plugin or skill starts it, which the gate does not wrap"
	case item.Role == adapter.RoleHook && (entry.Get("args") != nil || cmp.Or(entry.Get("shell").Str(), "bash") != "bash"):
		return a.Name + " wraps only a hook that is one shell line, with no \"args\""
	case wrap.Form != agentinfo.ShellPrefix && !slices.Equal(item.Key, []string{wrap.Key, item.Name}):
		return a.Name + " can wrap only the servers under " + wrap.Key
	case slices.ContainsFunc(wrap.Tokens, func(token string) bool { return strings.Contains(fmt.Sprint(item.Name, literalCommand(item)), token) }):
		return a.Name + " would fill in the tokens of its command differently once it is wrapped; start it with `trust exec --` in its entry"
	case wrap.Form == agentinfo.ConfigFlags && strings.ContainsAny(item.Name, ".=\"' \t\n"):
		return a.Name + " cannot be told about a server with such a name"
	}
	return ""
}

// actsBeforeSandbox reports whether a variable steers the loader or the shell that start the gate's wrapper. For
// `trust exec`, which reads the receipt itself, so do those that choose the program and its folders.
func actsBeforeSandbox(name string, viaExec bool) bool {
	steering := []string{"LD_*", "GCONV_PATH", "BASH_*", "BASHOPTS", "SHELLOPTS", "ZDOTDIR", "CLAUDE_CODE_SHELL"}
	if viaExec {
		steering = append(steering, "PATH", "HOME", "XDG_*_HOME")
	}
	return slices.ContainsFunc(steering, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name)
		return matches
	})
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
		if obstacle := j.agentObstacle(reader.agent, reader.finding); obstacle != "" {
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
