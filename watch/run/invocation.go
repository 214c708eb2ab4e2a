package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
)

// invocation is what a command line will make an agent load. Where a word could be read in two ways,
// it holds the folders of both readings.
type invocation struct {
	agent *agent
	// alsoNamed are the built-in agents that a third party's command may be a wrapper for.
	alsoNamed []string
	// wrapped is set when another program starts the agent, and may change its folder or arguments.
	wrapped    bool
	subcommand string
	// folders are canonical, with the one to work in first.
	folders []string
	configs []namedPath
	// userConfig replaces the user's own config file.
	userConfig string
	// profiles are files that lie between the user's config and the project's, which can undo them too.
	profiles []string
	// These hold the argument that has the role, if there is one.
	checkout, server, elsewhere string
}

// namedPath is a path and the flag or variable that gave it.
type namedPath struct{ by, path string }

// parseInvocation reads argv as the agent will, when started in the folder cwd.
func parseInvocation(manifests []*agents.Manifest, argv []string, cwd string) (invocation, error) {
	inv := invocation{agent: &agent{}}
	var args []string
	for i, word := range argv {
		if a, known := agentFor(manifests, word); known {
			inv.agent, inv.wrapped, args = a, i > 0, argv[i+1:]
			break
		}
	}
	for _, word := range args {
		if a, known := agentFor(agents.Builtin(), word); known && inv.agent.File != "" {
			inv.alsoNamed = append(inv.alsoNamed, a.Name)
		}
	}
	scanned := inv.agent.scan(args)
	moves, extras := scanned.values[roleFolder], scanned.values[roleFolders]
	if len(scanned.bare) > 0 && slices.Contains(inv.agent.Arguments.Subcommands, scanned.bare[0]) {
		inv.subcommand = scanned.bare[0]
	}
	// An unknown flag may have taken the first bare word as its value.
	commands := scanned.bare[:min(len(scanned.bare), 1+scanned.doubts)]
	for _, word := range commands {
		if role, ok := inv.agent.roleOf(word); ok && word[0] != '-' {
			scanned.flags[role] = word
		}
	}
	inv.checkout, inv.server, inv.elsewhere = scanned.flags[roleCheckout], scanned.flags[roleServer], scanned.flags[roleElsewhere]
	if inv.subcommand == inv.checkout && len(scanned.bare) > 1 &&
		slices.Contains(inv.agent.Internal.Launch.NoCheckout, scanned.bare[1]) {
		inv.checkout = ""
	}
	if inv.agent.Arguments.PositionalFolder && (inv.subcommand == "" || scanned.doubts > 0) {
		for _, word := range scanned.bare {
			if len(existingFolders(cwd, word)) > 0 {
				moves = append(moves, namedPath{"the folder argument", word})
			}
		}
	}

	for _, named := range moves {
		found := existingFolders(cwd, named.path)
		// A server elsewhere has folders of its own.
		if len(found) == 0 && inv.elsewhere == "" && !inv.wrapped {
			return inv, notAFolder(cwd, named)
		}
		inv.addFolders(found...)
	}
	leaves := len(inv.folders) > 0 && len(moves) == 1 && scanned.doubts == 0 && !inv.wrapped && inv.elsewhere == "" &&
		slices.Contains(inv.agent.Arguments.MovesIn, inv.subcommand) && inv.agent.honours(moves[0].by, inv.subcommand, len(scanned.bare))
	if !leaves {
		inv.addFolders(userdir.Canonical(cwd))
	}
	// A relative path may be resolved before or after the agent moves.
	bases := append([]string{cwd}, inv.folders...)
	for _, base := range bases {
		for _, named := range extras {
			for _, path := range withListMembers(named.path) {
				inv.addFolders(existingFolders(base, path)...)
			}
		}
	}
	configs := slices.Concat(scanned.values[roleConfig], scanned.values[roleConfigs], scanned.values[roleUserConfig])
	for _, name := range inv.agent.Variables {
		if value := os.Getenv(name); value != "" {
			configs = append(configs, namedPath{name, value})
		}
	}
	for _, named := range configs {
		inv.addConfig(bases, named)
	}
	for _, named := range scanned.values[roleUserConfig] {
		inv.userConfig = readings(cwd, named.path)[0]
	}
	for _, named := range scanned.values[roleProfile] {
		if file := inv.agent.profileFile(named.path); file != "" {
			inv.profiles = append(inv.profiles, file)
		}
	}
	return inv, nil
}

// profileFile returns the file of a profile, if it has one.
func (a *agent) profileFile(name string) string {
	dirs, err := userdir.Current()
	folder, pattern := filepath.Split(dirs.Expand(a.Internal.Launch.ProfileFile, os.Getenv))
	file := filepath.Join(folder, strings.Replace(pattern, "*", name, 1))
	if _, missing := os.Stat(file); err != nil || missing != nil {
		return ""
	}
	return file
}

// honours reports whether the argument called by is the one that moves this subcommand.
func (a *agent) honours(by, subcommand string, bareWords int) bool {
	switch {
	case !a.Arguments.PositionalFolder:
		return true
	case subcommand == "":
		return !strings.HasPrefix(by, "-") && bareWords == 1
	}
	return len(a.Arguments.Folder) > 0 && by == a.Arguments.Folder[0]
}

func (inv *invocation) addFolders(folders ...string) {
	for _, folder := range folders {
		if !slices.Contains(inv.folders, folder) {
			inv.folders = append(inv.folders, folder)
		}
	}
}

// addConfig records each existing path that a config argument can mean. Inline JSON names none.
func (inv *invocation) addConfig(bases []string, named namedPath) {
	for _, value := range withListMembers(strings.TrimPrefix(named.path, "@")) {
		for _, base := range bases {
			for _, path := range readings(base, value) {
				if _, err := os.Lstat(path); err == nil && !slices.Contains(inv.configs, namedPath{named.by, path}) {
					inv.configs = append(inv.configs, namedPath{named.by, path})
				}
			}
		}
	}
}

// scanned is a command line sorted by role.
type scanned struct {
	bare   []string
	values map[role][]namedPath
	flags  map[role]string
	// doubts counts the bare words that might not be bare to the agent.
	doubts int
}

func (a *agent) scan(args []string) scanned {
	s := scanned{values: map[role][]namedPath{}, flags: map[role]string{}}
	isValue := func(i int) bool { return i < len(args) && (args[i] == "-" || !strings.HasPrefix(args[i], "-")) }
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			if len(s.bare) == 0 {
				s.doubts++
			}
			s.bare = append(s.bare, args[i+1:]...)
			break
		}
		if isValue(i) {
			s.bare = append(s.bare, args[i])
			continue
		}
		name, role, value, known := a.readFlag(args[i])
		if !known {
			if len(s.bare) <= s.doubts && isValue(i+1) && !strings.Contains(args[i], "=") {
				s.doubts++
			}
			continue
		}
		s.flags[role] = name
		if role == roleSwitch || role >= roleCheckout {
			// These may take a value, and a switch may be followed by true or false.
			if len(s.bare) <= s.doubts && isValue(i+1) && (role != roleSwitch || args[i+1] == "true" || args[i+1] == "false") {
				s.doubts++
			}
			continue
		}
		if value == "" && isValue(i+1) && !strings.HasSuffix(args[i], "=") {
			i++
			value = args[i]
		}
		if value != "" {
			s.values[role] = append(s.values[role], namedPath{name, value})
		}
		for ; (role == roleFolders || role == roleConfigs) && isValue(i+1); i++ {
			s.values[role] = append(s.values[role], namedPath{name, args[i+1]})
		}
	}
	return s
}

// readFlag finds the flag in --name, --name=value, -x, -xvalue, -x=value or a group such as -pw.
func (a *agent) readFlag(word string) (name string, r role, value string, known bool) {
	if strings.HasPrefix(word, "--") {
		name, value, _ = strings.Cut(word, "=")
		r, known = a.roleOf(name)
		return name, r, value, known
	}
	known = true
	for i := 1; i < len(word) && word[i] != '=' && word[i] != ' '; i++ {
		name = "-" + word[i:i+1]
		r, ok := a.roleOf(name)
		if ok && r != roleSwitch {
			return name, r, strings.TrimPrefix(word[i+1:], "="), true
		}
		known = known && ok
	}
	return name, roleSwitch, "", known
}

// withListMembers returns value and, as some flags take a list, each of its comma-separated parts.
func withListMembers(value string) []string {
	all := []string{value}
	for part := range strings.SplitSeq(value, ",") {
		if part = strings.TrimSpace(part); part != "" && part != value {
			all = append(all, part)
		}
	}
	return all
}

// readings returns the absolute paths that a program in cwd can take path to mean. They differ when ".."
// follows a link: the system steps out of the link's target, and Node.js out of the link.
func readings(cwd, path string) []string {
	var all []string
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			all = append(all, filepath.Join(home, rest))
		}
	}
	if filepath.IsAbs(path) {
		all = append(all, filepath.Clean(path))
	} else {
		all = append(all, filepath.Join(userdir.Canonical(cwd), path), filepath.Join(cwd, path))
		path = cwd + string(filepath.Separator) + path
	}
	if physical, err := filepath.EvalSymlinks(path); err == nil {
		all = append(all, physical)
	}
	return all
}

func existingFolders(cwd, path string) []string {
	var folders []string
	for _, reading := range readings(cwd, path) {
		if info, err := os.Stat(reading); err == nil && info.IsDir() {
			folders = append(folders, userdir.Canonical(reading))
		}
	}
	return folders
}

func notAFolder(cwd string, named namedPath) error {
	cause := "it is not a folder"
	if _, err := os.Stat(readings(cwd, named.path)[0]); err != nil {
		cause = statefile.Cause(err).Error()
	}
	return fault.New(fault.Workspace, "cannot check %s, which %s names: %s; correct the argument", named.path, named.by, cause)
}
