package run

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/agents"
	"github.com/trustgate/trustgate/watch/internal/process"
)

// onlyAsksForHelp reports whether argv is a known agent, perhaps its subcommands, and a help or version flag.
func onlyAsksForHelp(manifests []*agents.Manifest, argv []string) bool {
	const deepest = 3
	a, known := agentFor(manifests, argv[0])
	if !known || len(argv) < 2 {
		return false
	}
	between, last := argv[1:len(argv)-1], argv[len(argv)-1]
	if len(between) == 0 {
		// In some agents, -v means verbose.
		return slices.Contains([]string{"--help", "-h", "--version", cmp.Or(a.Internal.Launch.VersionFlag, "-v")}, last)
	}
	return (last == "--help" || last == "-h") && len(between) <= deepest &&
		slices.Contains(a.Arguments.Subcommands, between[0]) &&
		!slices.ContainsFunc(between, func(word string) bool { return !isName(word) })
}

// isName reports whether a word can be neither a flag nor a path.
func isName(word string) bool {
	return word != "" && word[0] != '-' && word[0] != '.' && !strings.ContainsAny(word, `/\~=`)
}

// runOutside runs the agent where there is no project config. Some read it even for --version.
func runOutside(argv []string, cwd string) (int, error) {
	program, err := lookPath(argv[0], repositoryOf(cwd)...)
	if err != nil {
		return 0, err
	}
	return process.Run(program, argv, withVariables(os.Environ(), "PWD="+nowhere(cwd)), nowhere(cwd))
}

// isOneOf reports whether the agent's arguments are exactly one of these command lines, and name no config that a
// repository controls.
func (r *session) isOneOf(lines []string) bool {
	roots := userdir.Paths(r.foreignRoots())
	controlled := func(named namedPath) bool { return roots.Has(named.path) || r.isUnjudged(named.path) }
	if r.wrapped || slices.ContainsFunc(r.configs, controlled) {
		return false
	}
	return slices.ContainsFunc(lines, func(line string) bool {
		return slices.EqualFunc(strings.Fields(line), r.argv[1:], func(want, word string) bool {
			return want == word || want == "*" && isName(word)
		})
	})
}

// housekeeping runs a command that manages the agent itself, in a workspace that is not allowed. It reports false
// for any other command.
func (r *session) housekeeping(program string) (code int, ran bool, err error) {
	launch := r.agent.Internal.Launch
	switch {
	case r.workspaces[0].report.Allowed() || r.Seal || r.Expect != "":
		return 0, false, nil
	case r.isOneOf(launch.Anywhere):
		r.notify("this workspace is not approved, so " + r.name + " runs this command outside it")
		code, err = runOutside(r.argv, r.cwd)
	case r.isOneOf(launch.InPlace):
		// The project's settings could still set variables for it, such as a proxy.
		argv := slices.Concat(r.argv[:1], r.agent.Restrict.Args, r.argv[1:])
		code, err = process.Run(program, argv, withVariables(os.Environ(), "PWD="+r.cwd), r.cwd)
	default:
		return 0, false, nil
	}
	return code, true, err
}
