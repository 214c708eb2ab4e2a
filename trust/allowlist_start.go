package trust

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/agentinfo"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// ExplainStart is [Report.Explain] for what an agent loads besides the workspace that holds dir: the user's own
// servers and plugins, and the settings and servers that its arguments give. Allowlists bind those even where no
// approval covers them. Once the user's extensions have a receipt, [Check] of [UserScope] speaks for the plugins, and
// for what a list requires of the servers.
func ExplainStart(ctx context.Context, dir, agent string, args []string, options Options) ([]Explanation, error) {
	options.Agents = []string{agent}
	w, err := open(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	lists, err := allowlist.Load(allowlist.Options{Internal: w.Env.Dirs})
	if err != nil {
		return nil, err
	}
	a := w.agent(agent)
	w.Env.UserConfig = w.options.UserConfig
	servers, err := w.UserServers(a.Adapter)
	if err != nil {
		return nil, fault.New(fault.UserConfig, "cannot read your own %s config, whose servers the allowlists bind: %w; repair that file", agent, err)
	}
	var explained []Explanation
	add := func(id string, subject allowlist.Subject) {
		findings := appendFindings(nil, lists.Judge(subject, w.at))
		explained = append(explained, Explanation{ID: id, Digest: subject.Digest, Findings: findings, Subjects: []allowlist.Subject{subject}})
	}
	// One that is switched off counts too: not every agent heeds that, and a project can switch it on.
	addServers := func(servers []adapter.Item, isHeld bool) {
		for _, item := range servers {
			if item.Command == nil && item.URL == "" {
				continue
			}
			subject := allowlist.Subject{Role: string(item.Role), Digest: item.Digest, Command: item.Command, URL: item.URL, NoApproval: isHeld}
			item.Launches = lockfile.Launches(item.Command)
			for _, launch := range item.Launches {
				subject.Launches = append(subject.Launches, allowlist.Launch{Launch: launch})
			}
			describeEntry(&subject, item, "")
			add("your own server "+item.ID, subject)
		}
	}
	given, err := settingsIn(args, a.Manifest.Internal.Launch.Settings, dir)
	if err != nil {
		return nil, err
	}
	for _, flag := range given {
		add("the argument "+flag.Key, allowlist.Subject{Settings: appendSettings(nil, agent, nil, flag.Value), NoApproval: true})
		addServers(w.ServersIn(flag.Key, flag.Value), false)
	}
	isHeld := w.store.Has(userRoot(w.Env.Dirs))
	addServers(servers, isHeld && options.UserConfig == "")
	if isHeld {
		return explained, nil
	}
	options.UserConfig, options.Filtered = "", false
	return explained, explainOwnPlugins(ctx, userRoot(w.Env.Dirs), options, add)
}

// explainOwnPlugins adds the plugins and marketplaces of one agent, and the servers in those plugins.
func explainOwnPlugins(ctx context.Context, root string, options Options, add func(string, allowlist.Subject)) error {
	w, err := open(ctx, root, options)
	if err != nil {
		return err
	}
	w.Own.SkipDependencies = true
	if err := w.load(ctx); err != nil {
		return err
	}
	j := &judgement{}
	if err := w.compare(j, nil); err != nil {
		return err
	}
	for f := range j.all {
		if f.item.Role != adapter.RolePlugin && (f.item.Role != adapter.RoleServer || !w.isInOwnPlugin(f.item)) {
			continue
		}
		subject, err := j.subjectOf(w.agents[0], f)
		if err != nil {
			return err
		}
		// Only a digest could list what is installed, and it changes with each update. Denies still apply.
		if f.item.Role != adapter.RolePlugin || subject.NeedsDigest() != "" {
			subject.Role = ""
		}
		add("your own "+f.item.Title, subject)
	}
	return nil
}

// settingsIn returns the config that each flag among an agent's arguments stands for, under the flag's name. Where it
// is unclear whether a word is a flag, it is taken for one.
func settingsIn(args []string, flags []agentinfo.SettingFlag, dir string) (given []parse.Field, err error) {
	for _, flag := range flags {
		var name string
		var assigned *parse.Value
		for i := range args {
			spelled, values, found := readFlag(args[i:], flag)
			if !found {
				continue
			}
			for _, text := range values {
				config, err := configOf(flag, text, dir)
				if err != nil {
					return nil, fault.New(fault.UserConfig, "cannot read what %s gives the agent, which the allowlists bind: %w", spelled, err)
				}
				// One server may be set up by several assignments.
				if name = spelled; flag.Form == agentinfo.Assignment {
					assigned = adapter.Overlay(assigned, config)
				}
				given = append(given, parse.Field{Key: spelled, Value: config})
			}
		}
		if assigned != nil {
			given = slices.DeleteFunc(given, func(f parse.Field) bool { return slices.Contains(flag.Names, f.Key) })
			given = append(given, parse.Field{Key: name, Value: assigned})
		}
	}
	return given, nil
}

// readFlag reads the flag at the start of args, as --name, --name=value, -x, -xvalue or in a group such as -dy.
func readFlag(args []string, flag agentinfo.SettingFlag) (name string, values []string, found bool) {
	// The yargs parser also takes --approvalMode for --approval-mode.
	fold := func(word string) string { return strings.ToLower(strings.ReplaceAll(word, "-", "")) }
	word, value, attached := strings.Cut(args[0], "=")
	for _, name = range flag.Names {
		switch short := len(name) == 2; {
		case !short && strings.HasPrefix(word, "--") && fold(word) == fold(name):
		case short && flag.Value != "" && strings.HasPrefix(word, "-") && !strings.ContainsAny(word[1:], "- ") && strings.Contains(word, name[1:]):
		case short && strings.HasPrefix(args[0], name):
			value, attached = strings.TrimPrefix(args[0][2:], "="), len(args[0]) > 2
		default:
			continue
		}
		if flag.Value != "" {
			return name, []string{flag.Value}, value != "false"
		}
		if attached {
			values = []string{value}
		}
		for _, next := range args[1:] {
			if strings.HasPrefix(next, "-") || len(values) > 0 && !flag.Many {
				break
			}
			values = append(values, next)
		}
		return name, values, true
	}
	return "", nil, false
}

func configOf(flag agentinfo.SettingFlag, text, dir string) (*parse.Value, error) {
	under := func(key string, value *parse.Value) *parse.Value {
		for _, part := range slices.Backward(strings.Split(key, ".")) {
			value = parse.NewObject(parse.Field{Key: strings.TrimSpace(part), Value: value})
		}
		return value
	}
	switch flag.Form {
	case agentinfo.Assignment:
		key, value, _ := strings.Cut(text, "=")
		if document, err := parse.TOML([]byte("value = " + value)); err == nil {
			return under(key, document.Root.Get("value")), nil
		}
		return under(key, parse.NewString(strings.Trim(strings.TrimSpace(value), `"'`))), nil
	case agentinfo.Feature:
		return under(flag.Key+"."+text, parse.NewBool(flag.Names[0] != "--disable")), nil
	case agentinfo.Document:
		return documentOf(text, dir)
	}
	values := []string{text}
	if flag.Many {
		values = append(values, splitRules(text)...)
	}
	return under(flag.Key, parse.NewList(values...)), nil
}

// splitRules splits a list of tools at the commas and spaces that stand outside parentheses.
func splitRules(text string) []string {
	depth := 0
	return strings.FieldsFunc(strings.Map(func(r rune) rune {
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth--
		case depth <= 0 && (r == ',' || r == ' '):
			return 0
		}
		return r
	}, text), func(r rune) bool { return r == 0 })
}

// documentOf reads JSON, or the file that holds it. A word that is neither, such as a prompt, gives nothing.
func documentOf(text, dir string) (*parse.Value, error) {
	data := []byte(text)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		path := strings.TrimPrefix(text, "@")
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if _, err := inputs.TypeOf(path); err != nil {
			return nil, nil //nolint:nilerr // the agent can read nothing there either
		}
		var err error
		if data, err = statefile.Read(path, maxArgumentFile); err != nil {
			return nil, err
		}
	}
	document, err := parse.JSON(data)
	if err != nil {
		return nil, err
	}
	return document.Root, nil
}

const maxArgumentFile = 4 << 20
