package trust

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
	"github.com/trustgate/trustgate/verify/allowlist"
)

// The keys of a server's or a hook's entry, in the spellings of all agents.
const (
	commandKeys = "command bash linux osx windows powershell headersHelper http_headers_helper"
	urlKeys     = "url httpUrl serverUrl tcp"
	// plainKeys add nothing to a launch or a URL with its arguments and variables.
	plainKeys = `command args url httpUrl serverUrl type transport name description enabled disabled matcher statusMessage
		timeout startup_timeout_sec startup_timeout_ms tool_timeout_sec
		env environment env_vars headers http_headers env_http_headers env_headers bearer_token_env_var`
)

// subjectOf describes an item to the allowlists.
func (j *judgement) subjectOf(a *loaded, f *finding) (allowlist.Subject, error) {
	item := f.item
	if f.offeredTo != nil {
		// A pin is judged as the item that would run with it.
		item = f.offeredTo.item
	}
	s := allowlist.Subject{Role: string(item.Role), Digest: item.Digest, Command: item.Command, URL: item.URL}
	// A diff has no approvals, and a pin on offer is approved with the item that it serves.
	s.NoApproval = j.pins.lockOnly || f.derived
	s.PortableDigest = portableDigest(item)
	s.Confined = (*allowlist.Grants)(j.listedGrants(f))
	s.Running = j.options.Since != nil
	s.Settings = appendSettings(nil, a.Name, item.Key, item.Value)
	// An agent's own file holds top-level keys, which its adapter gathers in one item under a name of its choice.
	if len(item.Key) == 1 && item.Value.Is(parse.Object) && (strings.HasPrefix(item.Key[0], "(") || strings.EqualFold(filepath.Ext(item.Path), ".md")) {
		s.Settings = appendSettings(s.Settings, a.Name, nil, item.Value)
	}
	ownFile := ""
	for _, cover := range item.Covers {
		if cover.File != nil && cover.File.SHA256 != "" {
			s.FileDigests = append(s.FileDigests, "sha256:"+cover.File.SHA256)
		}
		if cover.Sum != reach.Absent && !slices.Contains(item.LauncherFiles, cover.Path) {
			ownFile = cmp.Or(ownFile, cover.Path)
		}
	}
	for _, launch := range item.Launches {
		listed, err := j.withPin(f, launch)
		if err != nil {
			return s, err
		}
		listed.Bypass = wayPastPin(a, item, launch)
		s.Launches = append(s.Launches, listed)
	}
	for _, launch := range item.Indirect {
		s.Launches = append(s.Launches, allowlist.Launch{Launch: launch, Indirect: true})
	}
	switch {
	case isUnparsedConfig(item):
		s.Role, s.Hides, s.Unparsed = string(adapter.RoleServer), "it cannot be parsed, and may hold a server", string(item.Covers[0].File.Data)
	case item.Role == adapter.RoleServer && item.Value.Without("enabled", "disabled").IsEmpty():
		s.Role = "" // it only switches a server that is defined elsewhere
	case item.Role != "" || item.Command != nil:
		describeEntry(&s, item, ownFile)
	case ownFile != "":
		s.Extra = "it takes in " + ownFile
	}
	return s, nil
}

// portableDigest is the same from every start folder in which the item's command finds the same files.
func portableDigest(item adapter.Item) string {
	if item.Role == "" || item.CommandDigest == "" || item.Unverifiable {
		return ""
	}
	lines := []string{"portable"}
	for _, cover := range item.Covers {
		if cover.Sum != reach.Absent {
			lines = append(lines, cover.Path+"\x00"+cover.Sum)
		}
	}
	return extendDigest(item.CommandDigest, lines)
}

// withPin fails for a pin that cannot be read, since a denied dependency could hide in it.
func (j *judgement) withPin(f *finding, launch lockfile.Launch) (allowlist.Launch, error) {
	pin, err := j.pinOf(f, launch)
	listed := allowlist.Launch{Launch: launch, Pin: pin}
	listed.OwnCopy = launch.OwnCopy || pin == nil && j.meansOwnCopy(launch)
	if pin != nil {
		listed.Publisher = sync.OnceValue(func() lockfile.Publisher {
			return allowlist.VerifiedPublisher(*pin, allowlist.Options{Internal: j.Env.Dirs})
		})
	}
	return listed, err
}

func isUnparsedConfig(item adapter.Item) bool {
	return item.Kind == adapter.Unknown && item.Key == nil && len(item.Covers) > 0 && item.Covers[0].File != nil &&
		slices.Contains([]string{".json", ".jsonc", ".toml", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(item.Path)))
}

func appendSettings(settings []allowlist.Setting, name string, key []string, value *parse.Value) []allowlist.Setting {
	if value != nil && len(value.Members())+len(value.Elements()) == 0 {
		return append(settings, allowlist.Setting{Agent: name, Key: key, Value: value.String()})
	}
	for _, field := range value.Members() {
		settings = appendSettings(settings, name, append(slices.Clip(key), field.Key), field.Value)
	}
	for _, element := range value.Elements() {
		settings = appendSettings(settings, name, key, element)
	}
	return settings
}

// describeEntry finds what a server, plugin or hook has besides its command or URL.
func describeEntry(s *allowlist.Subject, item adapter.Item, ownFile string) {
	entry := item.Value
	if item.Role == adapter.RoleHook && slices.Equal(entry.Keys(), []string{"when", "handler"}) {
		entry = entry.Get("handler")
	}
	text := entry.String()
	s.Env = slices.Concat(item.EnvNames, adapter.VariablesIn(text), entry.Get("env_vars").Strings(), entry.Get("bearer_token_env_var").Strings())
	for _, field := range slices.Concat(entry.Get("env_http_headers").Members(), entry.Get("env_headers").Members()) {
		s.Env = append(s.Env, field.Value.Str())
	}
	switch steering := slices.IndexFunc(item.EnvNames, steersLaunch); {
	case steering >= 0 && len(item.Launches) > 0:
		s.Hides = "it sets " + item.EnvNames[steering] + ", which changes what is fetched or run"
	case countDistinct(entry, commandKeys) > 1 || countDistinct(entry, urlKeys) > 1:
		s.Hides = "it has several commands or URLs"
	case entry.Get("envFile") != nil:
		s.Hides = "it reads variables from a file"
	case item.Command == nil && len(item.Launches) > 0 && (ownFile != "" || strings.Contains(text, `"command"`)):
		s.Hides = "it holds code of its own"
	}
	further := slices.DeleteFunc(entry.Keys(), func(key string) bool { return slices.Contains(strings.Fields(plainKeys), key) })
	switch {
	case item.Role == adapter.RolePlugin && slices.Equal(further, []string{"source"}) && ownFile == "":
	case len(further) > 0:
		s.Extra = "it also sets " + further[0]
	case entry.Get("command").Is(parse.Object), item.Command == nil && entry.Is(parse.List):
		s.Extra = "it has options of its own"
	case strings.Contains(text, "{file:") || strings.Contains(text, "${input:"):
		s.Extra = "it takes a value from a file or an input"
	case ownFile != "":
		s.Extra = "it takes in " + ownFile
	}
}

// steersLaunch reports whether a variable can make a launcher fetch or run other code. A server's own
// addresses, such as GITLAB_API_URL, cannot.
func steersLaunch(variable string) bool {
	name := strings.ToUpper(variable)
	ownAddress := slices.ContainsFunc([]string{"_BASE_URL", "_API_BASE", "_API_URL", "_ENDPOINT", "_CUSTOM_HEADERS"},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	engine := slices.ContainsFunc([]string{"CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINERS_", "CONTAINERD_", "PODMAN_", "NERDCTL_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	return engine || reach.RunsCode(name) || reach.Redirects(name) && !ownAddress && name != "KUBECONFIG"
}

func countDistinct(entry *parse.Value, keys string) int {
	var values []string
	for key := range strings.FieldsSeq(keys) {
		if value := entry.Get(key); value != nil && !slices.Contains(values, value.String()) {
			values = append(values, value.String())
		}
	}
	return len(values)
}

// obstacle says what in this workspace, or in the user's own config, rules out a pre-approval.
func (j *judgement) obstacle(a *loaded, f *finding) (string, error) {
	switch {
	case f.item.Unverifiable:
		return "it cannot be checked", nil
	case f.derived:
		return "no list vouches for a dependency tree or a tool definition", nil
	case f.status == StatusDeclined:
		return "you declined it", nil
	case f.before != nil && (f.change == "" || f.before.Guard || f.before.ByMerge):
		return "it takes the place of something that you rely on", nil
	}
	if file := j.launcherFile(f.item); file != "" {
		return "the repository has " + file + ", which can change what a launcher runs", nil
	}
	if f.item.Role != adapter.RoleServer {
		return "", nil
	}
	user, err := j.userItems(a)
	savedAnswers := slices.DeleteFunc(slices.Clone(a.items), func(item adapter.Item) bool { return !item.SavedAnswers })
	if slices.ContainsFunc(slices.Concat(user, savedAnswers), func(own adapter.Item) bool { return usesServerName(own, f.item.Name) }) {
		return "one of your own servers or rules uses its name", err
	}
	return "", err
}

func (j *judgement) launcherFile(item adapter.Item) string {
	if len(item.LauncherFiles) > 0 {
		return item.LauncherFiles[0]
	}
	var names []string
	for _, launch := range item.Launches {
		if launch.Ecosystem == lockfile.NPM || launch.Installer == lockfile.NPM {
			names = append(names, ".npmrc", "node_modules")
		} else if launch.Launcher == "pipx run" {
			// pipx runs a script with the name that it is given, if there is one.
			names = append(names, "__pypackages__", launch.Program, launch.Program+"=="+strings.TrimPrefix(launch.Spec, "=="), launch.Program+"@"+launch.Spec)
		}
	}
	for dir := j.Start; ; dir = filepath.Dir(dir) {
		for _, name := range names {
			if file := j.Snapshot.Workspace().Stat(filepath.Join(dir, name)); file.State != snapshot.Absent {
				return j.Name(file.Path)
			}
		}
		if dir == j.Root {
			return ""
		}
	}
}

// usesServerName reports whether a server of this name would take over one of the user's, or inherit
// what the user granted to its tools. Agents write those as mcp__NAME__TOOL, NAME_TOOL, NAME/TOOL or Mcp(NAME:TOOL).
func usesServerName(own adapter.Item, name string) bool {
	fold := func(text string) string {
		return strings.Map(func(r rune) rune {
			if strings.ContainsRune("-./:", r) {
				return '_'
			}
			return r
		}, strings.ToLower(text))
	}
	name = fold(strings.ReplaceAll(name, " ", "_")) + "_"
	names := func(rule string) bool {
		rule = strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(fold(rule), "mcp("), "mcp_"), "_")
		stem, _, wild := strings.Cut(strings.TrimSuffix(rule, ")"), "*")
		if !wild {
			stem += "_"
		}
		return strings.Trim(stem, "_") != "" && (strings.HasPrefix(stem, name) || strings.HasPrefix(name, stem))
	}
	if own.Role == adapter.RoleServer {
		return names(strings.ReplaceAll(own.Name, " ", "_"))
	}
	return own.Kind == adapter.Permission && (slices.ContainsFunc(own.Key, names) || own.Value.ContainsText(names))
}
