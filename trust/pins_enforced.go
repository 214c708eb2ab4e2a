package trust

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/pintext"
)

// The values of Item.Pin, weakest first.
const (
	pinNone     = "none"
	pinRecorded = "recorded"
	pinEnforced = "enforced"
)

// describePin sets an item's Pin to the weakest of its launches for any agent, and notes why it is not enforced.
func (j *judgement) describePin(item *Item, findings []*finding, agents []string) {
	for _, note := range item.Notes {
		if pintext.IsAlarm(note) {
			item.Alarms = append(item.Alarms, note)
		}
	}
	if offer := findings[0]; offer.offeredPin != "" {
		serves := func(launch lockfile.Launch) bool { return launch.Key() == offer.item.Launches[0].Key() }
		for f := range j.all {
			if !f.derived && slices.ContainsFunc(f.item.Launches, serves) && !slices.Contains(item.For, f.item.ID) {
				item.For = append(item.For, f.item.ID)
			}
		}
	}
	// Some hand the files to another agent. If that one is judged too, it speaks for them.
	delegates := func(name string) bool { return j.agent(name).Manifest.Internal.Pins.Delegates }
	direct := slices.ContainsFunc(agents, func(name string) bool { return !delegates(name) })
	levels := []string{pinNone, pinRecorded, pinEnforced, ""}
	for i, f := range findings {
		if f.derived || direct && delegates(agents[i]) {
			continue
		}
		for _, launch := range f.item.Launches {
			level, note := pinEnforced, ""
			if key := launch.Key(); j.pinID(f, launch) == "" {
				if level, note = pinNone, j.pins.refused[use{f.item.ID, key}]; note == "" && j.meansOwnCopy(launch) {
					note = "runs the project's own copy of " + launch.Name + ", or else whatever is published"
				} else if why := cmp.Or(launch.Unpinnable, j.pins.failures[key]); note == "" && why != "" {
					note = "cannot pin " + launch.String() + ": " + why
				}
			} else if why := j.whyUnenforced(j.agent(agents[i]), f.item, launch); why != "" {
				level, note = pinRecorded, "the pin of "+launch.String()+" is recorded, not enforced: "+why
			}
			if slices.Index(levels, level) < slices.Index(levels, item.Pin) {
				item.Pin = level
			}
			if note = safetext.Redact(note); note != "" && !slices.Contains(item.Notes, note) {
				item.Notes = append(item.Notes, note)
			}
		}
	}
}

// whyUnenforced says why an agent under `trust run` might not run a launch from its pin.
func (j *judgement) whyUnenforced(a *loaded, item adapter.Item, launch lockfile.Launch) string {
	facts := a.Manifest.Internal.Pins
	switch isPlugin := launch.Launcher == lockfile.PluginLauncher; {
	case launch.ViaExec && len(item.Command) > 0 && filepath.Base(item.Command[0]) == "trust" && !j.isGate(item.Command[0]):
		return item.Command[0] + " may not be this gate"
	case launch.ViaExec:
		return ""
	case launch.Launcher == lockfile.RepositoryLauncher && a.installsRepositories() && runtime.GOOS != "windows":
		return ""
	case launch.Bypass != "":
		return launch.Bypass
	case facts.Unenforced != "":
		return facts.Unenforced
	case runtime.GOOS == "windows":
		return "trust run does not cover Windows"
	case isPlugin && !facts.Plugins:
		return "the agent installs it itself"
	case isPlugin:
		return ""
	case wayPastPin(a, item, launch) != "":
		return wayPastPin(a, item, launch)
	case strings.HasPrefix(item.Path, ".vscode/"):
		return "an editor starts it"
	case item.Role != adapter.RoleServer && (facts.LoginShell || strings.HasSuffix(strings.ToLower(item.Path), ".md")):
		return "it may run in a login shell, which can reset PATH"
	}
	return ""
}

// wayPastPin says how config leads a launch past its pin, whatever the agent and the system could enforce.
func wayPastPin(a *loaded, item adapter.Item, launch lockfile.Launch) string {
	switch {
	case launch.ViaExec || launch.Launcher == lockfile.RepositoryLauncher:
		return ""
	case launch.Bypass != "" || launch.Launcher == lockfile.PluginLauncher:
		return launch.Bypass
	case slices.ContainsFunc(item.EnvNames, func(name string) bool { return strings.EqualFold(name, "PATH") }):
		return "its entry sets PATH"
	case a.setsPath:
		return "the project's settings set PATH"
	case isPinnedServer(item) && mayGainOption(item.Command, launch):
		return "a variable among its words may become an option of " + launch.Launcher
	}
	return ""
}

// mayGainOption reports whether a word that the agent fills in could make the command another launch, which its
// shim would take for one that the model typed.
func mayGainOption(argv []string, launch lockfile.Launch) bool {
	filled := slices.Clone(argv)
	for i, word := range filled {
		if strings.HasPrefix(word, "$") || strings.HasPrefix(word, "{") {
			filled[i] = "--computed"
		}
	}
	if slices.Equal(filled, argv) {
		return false
	}
	launches := lockfile.Launches(filled)
	return len(launches) == 0 || launches[0].Key() != launch.Key()
}
