package trust

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
)

// An item counts as confined only if the gate is sure to stand between it and its agent. This file holds the cases
// in which it would not.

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
		obstacle := j.agentObstacle(reader.agent, reader.finding, nil)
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

// agentObstacle says why `trust run` cannot make the agent at a position confine an item. For one of the user's own,
// project is the workspace that the agent runs in, if that is known.
func (j *judgement) agentObstacle(agent int, f *finding, project *judgement) string {
	a, item := j.agents[agent], f.item
	wrap, entry := a.Manifest.Internal.Pins.Wrap, entryOf(item)
	_, viaExec := withoutExec(item.Command)
	variables := slices.Concat(j.variablesAround(a.Name, item), project.variablesAround(a.Name, item))
	if i := slices.IndexFunc(variables, func(name string) bool { return actsBeforeSandbox(name, item) }); i >= 0 {
		return "the project sets " + variables[i] + ", which takes effect before the sandbox does"
	}
	// The agents that are told about a server by its name also merge all entries of that name.
	byName := wrap.Form == agentinfo.ConfigFlags || wrap.Form == agentinfo.ConfigVariable
	for _, other := range slices.Concat(j.namesakes(a.Name, item), project.namesakes(a.Name, item)) {
		if byName && entryOf(other.item).Get("command") == nil && !other.item.Value.Without("enabled", "timeout").IsEmpty() {
			return other.item.ID + " changes how it starts"
		}
	}
	switch {
	case entry.Get("envFile") != nil:
		return "its file of variables takes effect before the sandbox does"
	case viaExec && !j.callsGate(item):
		return "it may not reach this gate and its receipt; write it as `trust exec -- COMMAND`"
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
		byName && j.isInOwnPlugin(item):
		return "a plugin or skill starts it, which the gate does not wrap"
	case item.Role == adapter.RoleHook && (entry.Get("args") != nil || cmp.Or(entry.Get("shell").Str(), "bash") != "bash"):
		return a.Name + " wraps only a hook that is one shell line, with no \"args\""
	case !byName:
		return ""
	case !slices.Equal(item.Key, []string{wrap.Key, item.Name}) || item.Table != adapter.ServersTable:
		return a.Name + " can wrap only the servers under " + wrap.Key + " in its own config"
	case wrap.Form == agentinfo.ConfigVariable && hasUnwrappableToken(fmt.Sprint(item.Name, literalCommand(item)), wrap):
		return a.Name + " would fill in the tokens of its command differently once it is wrapped; start it with `trust exec --` in its entry"
	case wrap.Form == agentinfo.ConfigFlags && strings.ContainsAny(item.Name, ".=\"' \t\n"):
		return a.Name + " cannot be told about a server with such a name"
	}
	// The wrapper would take the place of the project's server too, unless that has a wrapper of its own.
	for _, other := range project.namesakes(a.Name, item) {
		if other.item.Command != nil && (project.grantsOf(other) == nil || !needsWrapper(other.item)) {
			return other.item.ID + " has the same name, and only one of them can start"
		}
	}
	return ""
}

// needsWrapper is false for an item that `trust exec` in its entry, or a launcher's shim, brings to the gate.
func needsWrapper(item adapter.Item) bool {
	_, viaExec := withoutExec(item.Command)
	return !viaExec && !isPinnedServer(item)
}

// callsGate reports whether an entry that reads `trust exec` surely starts this program, and has it find this item.
// A repository can ship a program of that name, and a flag can lead to another item with the same command.
func (j *judgement) callsGate(item adapter.Item) bool {
	started, _ := withoutExec(item.Command)
	var flags []string
	for _, word := range item.Command[2 : len(item.Command)-len(started)] {
		flags = append(flags, strings.SplitN(word, "=", 2)...)
	}
	for len(flags) > 2 && flags[0] == "--agent" && slices.ContainsFunc(j.facts().readers[item.ID], func(reader commandReader) bool {
		return j.agents[reader.agent].Name == flags[1]
	}) {
		flags = flags[2:]
	}
	return len(flags) <= 1 && countDistinct(entryOf(item), commandKeys) == 1 && j.isGate(item.Command[0])
}

// isGate reports whether a program is trust on the user's PATH, or this very program by a path outside the workspace.
func (j *judgement) isGate(program string) bool {
	if program == "trust" {
		return true
	}
	if rest, ok := strings.CutPrefix(program, "${HOME}/"); ok {
		program = filepath.Join(j.Env.Home, rest)
	}
	self, err := os.Executable() //nolint:forbidigo // a repeat's key has it
	return err == nil && filepath.IsAbs(program) && userdir.Canonical(program) == userdir.Canonical(self) &&
		!userdir.Within(j.Root, userdir.Canonical(filepath.Dir(program)))
}

// hasUnwrappableToken reports whether text has a token that the agent would fill in differently in the wrapper's
// config. One that is not closed would swallow what follows it there.
func hasUnwrappableToken(text string, wrap agentinfo.Wrap) bool {
	if !slices.Contains(wrap.Tokens, "{env:") {
		text = regexp.MustCompile(`\{env:\w+\}`).ReplaceAllString(text, "")
	}
	return slices.ContainsFunc(append([]string{"{env:"}, wrap.Tokens...), func(token string) bool { return strings.Contains(text, token) })
}

// actsBeforeSandbox reports whether a variable steers the loader or the shell that start the gate's wrapper. PATH
// finds a shim, and `trust exec`, which also takes its folders from the environment.
func actsBeforeSandbox(name string, item adapter.Item) bool {
	steering := []string{"LD_*", "GCONV_PATH", "BASH_*", "BASHOPTS", "SHELLOPTS", "ZDOTDIR", "CLAUDE_CODE_SHELL"}
	if _, viaExec := withoutExec(item.Command); viaExec {
		steering = append(steering, "PATH", "HOME", "XDG_*_HOME")
	} else if isPinnedServer(item) {
		steering = append(steering, "PATH")
	}
	return slices.ContainsFunc(steering, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name)
		return matches
	})
}

// namesakes returns the entries that an agent has for a server's name, the server's own included. J may be nil.
func (j *judgement) namesakes(agent string, item adapter.Item) []*finding {
	if j == nil || item.Role != adapter.RoleServer {
		return nil
	}
	return j.facts().servers[[2]string{agent, item.Name}]
}

// variablesAround names the variables that the workspace may set when an agent starts an item. J may be nil.
func (j *judgement) variablesAround(agent string, item adapter.Item) []string {
	if j == nil {
		return nil
	}
	names := slices.Concat(item.EnvNames, slices.Sorted(maps.Keys(j.facts().variables[agent])))
	for _, other := range j.namesakes(agent, item) {
		names = append(names, other.item.EnvNames...)
	}
	return names
}
