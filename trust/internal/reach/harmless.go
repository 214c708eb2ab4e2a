package reach

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// This file holds the uses in which a harmless program is not.

// mayHaveOption returns a test for options that begin in one of these ways. A word that is worked out may be one.
func mayHaveOption(prefixes string) func([]string) bool {
	return func(args []string) bool {
		for _, arg := range args {
			if arg == "--" && !wordlist.StartsWith(prefixes, "-exec") {
				break
			}
			if wordlist.StartsWith(arg, prefixes) || strings.HasPrefix(strings.TrimLeft(arg, "-"), unknown) {
				return true
			}
		}
		return false
	}
}

// gitRuns is false for the subcommands that run no hook. The config that they obey is judged as items of its own.
func gitRuns(args []string) bool {
	for len(args) > 0 && wordlist.In(args[0], "--no-pager --no-optional-locks -C") {
		if args[0] == "-C" && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	if len(args) == 0 {
		return false
	}
	onlyLists := func(options string) bool {
		return !slices.ContainsFunc(args[1:], func(arg string) bool { return !wordlist.In(arg, options) })
	}
	switch args[0] {
	case "branch", "tag", "remote":
		return !onlyLists("--show-current --list -l -a -r -v -vv --all --merged --no-merged get-url origin")
	case "stash", "worktree":
		return len(args) < 2 || args[1] != "list"
	case "config":
		return len(args) < 2 || !wordlist.In(args[1], "--get --list -l get") && (len(args) > 2 || hasUnknown(args[1]))
	case "symbolic-ref":
		return !onlyLists("--short -q --quiet HEAD refs/remotes/origin/HEAD")
	case "grep":
		return mayHaveOption("-O --op")(args[1:])
	}
	return !wordlist.In(args[0], `status diff log show rev-parse rev-list ls-files ls-tree describe blame shortlog merge-base cat-file
		check-ignore diff-tree diff-index diff-files show-ref for-each-ref name-rev add version --version`)

}

// ghRuns is false for the subcommands that only talk to the server.
func ghRuns(args []string) bool {
	return len(args) == 0 || !wordlist.In(args[0], "api search") &&
		(len(args) < 2 || !wordlist.In(args[0], "pr issue run repo release auth label") || !wordlist.In(args[1], "view list diff checks status comment"))
}

// jqLoads reports whether jq takes its program, or a module, from a file.
func jqLoads(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		isShort := len(arg) > 1 && arg[0] == '-' && arg[1] != '-'
		return isShort && strings.ContainsAny(arg, "fL") || wordlist.StartsWith(arg, "--from-file --library-path") ||
			wordlist.StartsWith(strings.TrimSpace(arg), "import include")
	})
}

// awkRuns is false for a program on the command line that starts no other.
func awkRuns(args []string) bool {
	for len(args) > 0 && wordlist.StartsWith(args[0], "-F -v") {
		if len(args[0]) == 2 && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return len(args) == 0 || strings.HasPrefix(args[0], "-") || strings.Contains(args[0], "system") ||
		strings.ContainsAny(strings.ReplaceAll(args[0], "||", ""), "|@"+unknown)
}

// sedRuns is false for scripts on the command line that only print, delete and substitute.
func sedRuns(args []string) bool {
	hasScript := slices.Contains(args, "-e")
	for i, arg := range args {
		isScript := i > 0 && args[i-1] == "-e" || !hasScript && arg != "" && arg[0] != '-'
		switch {
		case isScript && !isPlainSed(arg), !isScript && strings.HasPrefix(arg, "-") && !wordlist.In(arg, "-n -E -r -e -u -z -nE -En"):
			return true
		case isScript:
			hasScript = true
		case strings.HasPrefix(arg, unknown):
			return true
		}
	}
	return false
}

func isPlainSed(script string) bool {
	// skip drops text up to a delimiter. Seds disagree on one within brackets, so that is not plain.
	skip := func(delimiter byte, isPattern bool) bool {
		inBrackets := false
		for i := 0; i < len(script); i++ {
			switch b := script[i]; {
			case b == delimiter:
				script = script[i+1:]
				return !inBrackets
			case b == '\\':
				i++
			case isPattern && (b == '[' || b == ']'):
				inBrackets = b == '['
			}
		}
		return false
	}
	for script != "" {
		b := script[0]
		switch script = script[1:]; {
		case strings.IndexByte("0123456789$,;!{} \npdqgI=", b) >= 0:
		case b == '/' && skip('/', true):
		case b == 's' && script != "" && !hasUnknown(script):
			delimiter := script[0]
			if script = script[1:]; !skip(delimiter, true) || !skip(delimiter, false) {
				return false
			}
		default:
			return false
		}
		if hasUnknown(script) {
			return false
		}
	}
	return true
}

// startsProgram reports whether a harmless program is plainly told to run what its arguments name.
func startsProgram(name string, args []string) bool {
	options := map[string]string{"git": "-c bisect foreach --exec -x --extcmd", "rg": "--pre", "sort": "--compress-program"}[name]
	return slices.ContainsFunc(args, func(arg string) bool {
		option, _, _ := strings.Cut(arg, "=")
		return wordlist.In(option, options)
	})
}

// readsProgram reports whether a text tool is given a file of its own language.
func readsProgram(name string, args []string) bool {
	return wordlist.In(name, "jq awk gawk sed") && (slices.Contains(args, "-f") || slices.Contains(args, "--from-file"))
}

// RunsProjectCode reports whether an allow rule's pattern for shell commands, in which * is any text, admits one
// that can load code from the workspace.
func RunsProjectCode(pattern string) bool {
	if strings.ContainsAny(pattern, ";&|`$()<>\n") {
		return true
	}
	words := strings.Fields(strings.ReplaceAll(pattern, "*", " "+unknown+" "))
	if len(words) == 0 || !isSystemPath(words[0]) || wordlist.In(words[0], "eval trap") {
		return true
	}
	p := programOf(programName(words[0]), words[1:])
	return p.role != harmless || p.unless != nil && p.unless(words[1:])
}
