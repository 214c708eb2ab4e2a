package trust

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

// Command is what one item starts, for one agent, with all that a launcher needs to know.
type Command struct {
	Item, Agent string
	Status      Status
	// Name is a server's name, or else the item's ID.
	Name   string
	Server bool
	// Argv is as it is written, secrets and variables included, but without a leading `trust exec --`. A shell
	// line appears as sh -c LINE.
	Argv []string
	// Env names the variables that its entry sets or loads. Settings holds those that the project's approved
	// settings give to all that the agent starts.
	Env      []string
	Settings map[string]string
	// FromProject names every variable that config may have set for it, which the gate does not take for the user's.
	FromProject []string
	// Confined holds its grants. It is nil if it runs with the user's rights.
	Confined *Grants
	// NeedsWrapper is true if it is confined, and neither `trust exec` in its entry nor a launcher's shim sees to
	// that. Obstacle says why this agent cannot be made to confine it. The agent must then not start.
	NeedsWrapper bool
	Obstacle     string
}

// Commands returns the commands of all items, weakest layer first for each agent.
func (r *Report) Commands() []Command { return r.CommandsIn(nil) }

// CommandsIn is Commands for a report on the user's own extensions, as they would start in a project. Its variables,
// and its servers of the same name, can keep one from being confined. Any other report ignores the project.
func (r *Report) CommandsIn(project *Report) []Command {
	if r == nil || r.judged == nil {
		return nil
	}
	j := r.judged
	var around *judgement
	if r.User && project != nil {
		around = project.judged
	}
	var commands []Command
	for i, a := range j.agents {
		for _, f := range j.findings[i] {
			if f.item.Command == nil || f.change == StatusRemoved {
				continue
			}
			argv, _ := withoutExec(literalCommand(f.item))
			c := Command{
				Item: f.item.ID, Agent: a.Name, Status: f.status, Name: nameOf(f.item), Server: f.item.Role == adapter.RoleServer,
				Argv: argv, Settings: j.facts().variables[a.Name], Confined: j.grantsOf(f),
				FromProject: slices.Concat(j.variablesAround(a.Name, f.item), around.variablesAround(a.Name, f.item)),
			}
			if c.Confined == nil {
				c.Env = slices.Concat(variablesOf(f.item), j.loadedVariables(f.item))
			} else {
				c.Env = confinedVariables(f.item)
				c.NeedsWrapper, c.Obstacle = needsWrapper(f.item), cmp.Or(j.itemObstacle(f), j.agentObstacle(i, f, around))
			}
			commands = append(commands, c)
		}
	}
	return commands
}

// confinedVariables names the variables that pass into an item's sandbox. What it assigns or loads from a file is set
// in there, so to pass those names would hand it the user's own values unseen. TOKEN=$TOKEN does ask for one.
func confinedVariables(item adapter.Item) []string {
	used := adapter.VariablesIn(strings.Join(literalCommand(item), " "))
	handedOn := slices.DeleteFunc(variablesOf(item), func(name string) bool { return !slices.Contains(used, name) })
	return slices.Concat(item.EnvNames, item.Value.Get("env_vars").Strings(), handedOn)
}

func nameOf(item adapter.Item) string {
	if item.Role == adapter.RoleServer {
		return item.Name
	}
	return item.ID
}

// entryOf returns an item's value as it is written, and for a hook only its handler.
func entryOf(item adapter.Item) *parse.Value {
	if handler := item.Origin.Literal().Get("handler"); item.Role == adapter.RoleHook && handler != nil {
		return handler
	}
	return item.Origin.Literal()
}

// literalCommand is item.Command with its secrets, for the usual shapes of a server and a hook.
func literalCommand(item adapter.Item) []string {
	entry := entryOf(item)
	argv := append(entry.Get("command").Strings(), entry.Get("args").Strings()...)
	if item.Role == adapter.RoleHook && entry.Get("args") == nil {
		argv = append([]string{"sh", "-c"}, argv...)
	}
	if len(argv) != len(item.Command) {
		return item.Command
	}
	return argv
}

// withoutExec returns what `trust exec` is asked to start, if argv calls it.
func withoutExec(argv []string) (_ []string, viaExec bool) {
	if len(argv) < 3 || filepath.Base(argv[0]) != "trust" || argv[1] != "exec" {
		return argv, false
	}
	if !strings.HasPrefix(argv[2], "-") {
		return argv[2:], true
	}
	// With --plan, it would not go by the receipt.
	end := slices.Index(argv, "--")
	if end < 0 || end == len(argv)-1 || slices.ContainsFunc(argv[2:end], func(word string) bool { return strings.HasPrefix(word, "--plan") }) {
		return argv, false
	}
	return argv[end+1:], true
}

// projectVariables returns what the approved settings of the agent at a position add to its environment.
func (j *judgement) projectVariables(agent int) map[string]string {
	variables := map[string]string{}
	for _, f := range j.findings[agent] {
		if f.item.Variable != "" && !f.pending() && f.change != StatusRemoved {
			value := f.item.Origin.Literal()
			if variables[f.item.Variable] = value.Str(); !value.Is(parse.String) {
				variables[f.item.Variable] = value.String()
			}
		}
	}
	return variables
}

const (
	maxVariableFile  = 1 << 20
	maxVariableFiles = 16
)

// loadedVariables returns the names that are assigned in the files that an entry loads into its environment.
// A file that it only names is left out, or listing a name there would fetch the user's own value.
func (j *judgement) loadedVariables(item adapter.Item) (names []string) {
	text := strings.Join(literalCommand(item), " ")
	if file := entryOf(item).Get("envFile").Str(); file != "" {
		text += "; . " + file
	}
	if !slices.ContainsFunc([]string{". ", "source", "env", "export"}, func(word string) bool { return strings.Contains(text, word) }) {
		return nil
	}
	// These are . FILE, source FILE, --env-file FILE, dotenv -e FILE, and export or env with $(cat FILE) or $(grep X FILE).
	loads := regexp.MustCompile(`(?m)(?:(?:^|[;&|({]|\bthen|\s-[a-z]*c)\s*(?:\.|source)\s+|--env-file[= ]|` +
		`\b(?:dotenvx?(?: run)?|env-cmd) -[ef] |\b(?:export|env) "?\$\((?:cat |<\s*|grep (?:-\S+ )*\S+ ))([^\s;&|()]+)`)
	assigns := regexp.MustCompile(`(?m)(?:^|[;&])\s*(?:export\s+)?([A-Za-z_]\w*)\s*=`)
	places := strings.NewReplacer(`"`, "", "'", "", "~", j.Env.Home, "$HOME", j.Env.Home, "${HOME}", j.Env.Home, "$PWD", j.Start,
		"$CLAUDE_PROJECT_DIR", j.Start, "${CLAUDE_PROJECT_DIR}", j.Start, "${workspaceFolder}", j.Root)
	queue := loads.FindAllStringSubmatch(strings.NewReplacer("dotenv --", "dotenv -e .env", "dotenvx run --", "dotenv -e .env").Replace(text), -1)
	for i := 0; i < min(len(queue), maxVariableFiles); i++ {
		path := places.Replace(queue[i][1])
		if !filepath.IsAbs(path) {
			path = filepath.Join(j.Start, entryOf(item).Get("cwd").Str(), path)
		}
		data, _ := statefile.Read(path, maxVariableFile)
		data, _ = parse.Text(data)
		for _, match := range assigns.FindAllSubmatch(data, -1) {
			names = append(names, string(match[1]))
		}
		queue = append(queue, loads.FindAllStringSubmatch(string(data), maxVariableFiles)...)
	}
	return names
}
