package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/internal/companion"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/trust/agents"
)

// A wrapper calls `trust exec --plan PLANS --` with one of these in the place of a program.
const (
	// wrappedLine is followed by a shell line, which may be any that the agent runs.
	wrappedLine = "(line)"
	// wrappedServer is followed by a confined server's name, and its command.
	wrappedServer = "(server)"
)

// Wrap returns an agent's command line and environment, changed so that it starts each confined server and hook
// through the gate. It fails if one would run unconfined. The agent is nil unless the command itself is one that we
// know. Named are those that the command line mentions. The project's session comes first.
func Wrap(sessions []*Session, agent *agents.Manifest, named, argv, env []string) (_, _ []string, err error) {
	var wrap agentinfo.Wrap
	if agent != nil {
		wrap = agent.Internal.Pins.Wrap
	}
	var plans []string
	var first *Session
	servers := map[string][]string{}
	for _, s := range sessions {
		if s.agent, s.named = agent, named; !s.Confines() {
			continue
		}
		plans, first = append(plans, s.planPath()), cmp.Or(first, s)
		s.wrap, s.wrapped = wrap, map[string]bool{}
		earlier := maps.Clone(servers)
		for _, c := range s.commands {
			if s.starts(c) && c.NeedsWrapper && c.Server && agent != nil {
				servers[c.Name] = slices.Concat([]string{"exec", "--plan", s.planPath(), "--", wrappedServer, c.Name}, c.Argv)
				s.wrapped[c.Name] = true
			}
		}
		// The project's server takes the place of the user's, as it would with no wrapper.
		maps.Copy(servers, earlier)
		if err := s.checkWrapped(); err != nil {
			return nil, nil, err
		}
	}
	self, err := companion.Self()
	switch {
	case first == nil:
		return argv, env, nil
	case err != nil:
	case wrap.Form == agentinfo.ShellPrefix:
		argv, err = first.withPrefix(argv, plans)
	case wrap.Form == agentinfo.ConfigFlags:
		argv = withConfigFlags(argv, wrap, self, servers)
	case wrap.Form == agentinfo.ConfigVariable && len(servers) > 0:
		env, err = withConfigVariable(env, wrap, self, servers)
	}
	return argv, env, err
}

// starts reports whether the session's agent may start a command. An unknown one may start any.
func (s *Session) starts(c trust.Command) bool {
	return c.Confined != nil && (s.agent == nil || s.agent.Name == c.Agent)
}

// checkWrapped fails if the agent would start a confined command past the gate.
func (s *Session) checkWrapped() error {
	for _, c := range s.commands {
		why := c.Obstacle
		switch {
		case !s.starts(c):
			continue
		case s.agent == nil && c.NeedsWrapper:
			why = "the gate cannot wrap it for this command; start the agent by its own name"
		case s.agent == nil && !slices.Contains(s.named, c.Agent):
			continue
		case why != "" || !c.NeedsWrapper:
		case s.wrapped == nil || s.wrap.Form != agentinfo.ShellPrefix && !s.wrapped[c.Name]:
			why = "it was confined after the agent started; start the agent again"
		}
		if why != "" {
			return fault.New(fault.Settings, "%s is approved only to run confined, and would not: %s. `%s` lets it run with your rights",
				c.Item, why, s.plan.unconfineCommand(c.Name))
		}
	}
	return nil
}

// withPrefix adds the prefix to the settings on the command line, where a project's cannot clear it.
func (s *Session) withPrefix(argv, plans []string) ([]string, error) {
	prefix := filepath.Join(s.dir, "prefix")
	// The agent takes what follows such a dash for the prefix's arguments.
	if strings.Contains(prefix, " -") {
		return nil, fault.New(fault.Settings, "%s cannot be a shell prefix; point XDG_DATA_HOME at a folder with a plainer name", prefix)
	}
	if err := writeShim(prefix, strings.Join(plans, string(os.PathListSeparator)), wrappedLine); err != nil {
		return nil, err
	}
	// Only the last such flag counts, so one that is there already is taken in.
	at, given, text := 1, []byte("{}"), ""
	for i := 1; i < len(argv) && argv[i] != "--"; i++ {
		if value, inline := strings.CutPrefix(argv[i], s.wrap.Flag+"="); inline {
			at, text = i+1, value
		} else if argv[i] == s.wrap.Flag && i+1 < len(argv) {
			at, text = i+2, argv[i+1]
		}
	}
	var err error
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		given = []byte(text)
	} else if text != "" {
		given, err = statefile.Read(text, maxPlan)
	}
	settings, bad := overlay(given, map[string]any{"env": map[string]any{s.wrap.Variable: prefix}})
	if err = cmp.Or(err, bad); err != nil {
		return nil, fault.New(fault.Usage, "cannot add the gate's wrapper to %s: %w", s.wrap.Flag, err)
	}
	// In a file, the user's own settings stay off the command line.
	path := filepath.Join(s.dir, "settings.json")
	return slices.Insert(slices.Clone(argv), at, s.wrap.Flag, path), statefile.WriteUnsynced(path, settings)
}

func withConfigFlags(argv []string, wrap agentinfo.Wrap, self string, servers map[string][]string) []string {
	// A subcommand's flags replace those before it, so ours go beside the user's last.
	at := 1
	for i := 1; i < len(argv) && argv[i] != "--"; i++ {
		if argv[i] == "--config" || argv[i] == wrap.Flag {
			at = min(i+2, len(argv))
		} else if strings.HasPrefix(argv[i], "--config=") || strings.HasPrefix(argv[i], wrap.Flag) {
			at = i + 1
		}
	}
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		// JSON's strings and lists are TOML's too.
		command, _ := json.Marshal(self)
		args, _ := json.Marshal(servers[name])
		flags = append(flags, wrap.Flag, fmt.Sprintf("%s.%s.command=%s", wrap.Key, name, command),
			wrap.Flag, fmt.Sprintf("%s.%s.args=%s", wrap.Key, name, args))
	}
	return slices.Insert(slices.Clone(argv), at, flags...)
}

func withConfigVariable(env []string, wrap agentinfo.Wrap, self string, servers map[string][]string) ([]string, error) {
	entries := map[string]any{}
	for name, args := range servers {
		entries[name] = map[string]any{"type": "local", "command": append([]string{self}, args...)}
	}
	config, err := overlay([]byte(cmp.Or(safeenv.Get(env, wrap.Variable), "{}")), map[string]any{wrap.Key: entries})
	if err != nil {
		return nil, fault.New(fault.Usage, "cannot add the gate's wrapper to %s: %w", wrap.Variable, err)
	}
	return withVariables(env, wrap.Variable+"="+string(config)), nil
}

// overlay sets some keys in a JSON object. All else keeps its order, which in a list of rules has meaning.
func overlay(document []byte, changes map[string]any) ([]byte, error) {
	root, err := hujson.Parse(document)
	if err != nil {
		return nil, err
	}
	var set func(at string, changes map[string]any) error
	set = func(at string, changes map[string]any) (err error) {
		for key, value := range changes {
			path := at + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key)
			if inner, isObject := value.(map[string]any); isObject && root.Find(path) != nil {
				err = errors.Join(err, set(path, inner))
				continue
			}
			patch, _ := json.Marshal([]map[string]any{{"op": "add", "path": path, "value": value}})
			err = errors.Join(err, root.Patch(patch))
		}
		return err
	}
	err = set("", changes)
	root.Standardize()
	return root.Pack(), err
}

// fromWrapper runs what an agent handed to a wrapper: confined if it is a confined item, and else as it is.
func fromWrapper(ctx context.Context, plans []*Plan, call Call) (int, error) {
	kind, text := call.Argv[0], call.Argv[1]
	if kind == wrappedServer {
		l, ok := findLocal(plans[0].Locals, func(l local) bool { return l.Server && l.Name == text })
		if call.Argv = call.Argv[2:]; !ok || len(call.Argv) == 0 {
			return 0, fault.New(fault.Changed, "%s is not an approved server of this session, and was not started", text)
		}
		return plans[0].execLocal(ctx, l, call)
	}
	// A hook's line comes as it is written, and a server's words come quoted.
	readings := map[bool][]string{false: {"sh", "-c", text}, true: unquote(text)}
	for _, plan := range plans {
		for _, isServer := range []bool{false, true} {
			l, ok := findLocal(plan.Locals, func(l local) bool { return l.Server == isServer && l.matches(readings[isServer]) })
			if ok && len(l.Confined) > 0 {
				call.Argv = readings[isServer]
				return plan.execLocal(ctx, l, call)
			}
		}
	}
	if own := plans[0].Prefix; own != "" {
		return 0, replaceProcess([]string{"/bin/sh", "-c", own + ` "$1"`, "sh", text}, call.Env)
	}
	return 0, replaceProcess([]string{shellFor(text, call.Env), "-c", text}, call.Env)
}

// unquote undoes the quoting of a server's words, and changes nothing else. A line that matches no item runs
// unconfined, so a shell parser will not do: it rejects some words, and rewrites line ends.
func unquote(line string) (words []string) {
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote == 0 && c == ' ':
			if inWord {
				words, word, inWord = append(words, string(word)), nil, false
			}
			continue
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote != '\'' && c == '\\' && i+1 < len(line):
			i++
			word = append(word, line[i])
		default:
			word = append(word, c)
		}
		inWord = true
	}
	if inWord {
		words = append(words, string(word))
	}
	return words
}

// shellFor returns the shell that the agent would have given a line to. The model's commands are written for the
// user's bash or zsh, and end by printing their folder. Hooks are for sh.
func shellFor(line string, env []string) string {
	if !strings.Contains(line, "pwd -P >") {
		return "/bin/sh"
	}
	for _, chosen := range []string{safeenv.Get(env, "CLAUDE_CODE_SHELL"), safeenv.Get(env, "SHELL")} {
		if name := filepath.Base(chosen); name == "bash" || name == "zsh" {
			return chosen
		}
	}
	if strings.Contains(line, "snapshot-zsh-") {
		return "zsh"
	}
	return "bash"
}
