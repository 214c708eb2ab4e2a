package lockfile

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// subcommand finds one of names behind a program's global options, of which the valued ones take a word.
func subcommand(args []string, valued string, names ...string) (before, after []string, ok bool) {
	for i := 0; i < len(args); i++ {
		switch {
		case slices.Contains(names, args[i]):
			return args[:i], args[i+1:], true
		case wordlist.In(args[i], valued):
			i++
		case !strings.HasPrefix(args[i], "-"):
			return nil, nil, false
		}
	}
	return nil, nil, false
}

// option is one of a launcher's own options.
type option struct{ name, value string }

// leadingOptions reads options up to the first other word. The valued ones take a word, or a value after "=".
func leadingOptions(args []string, valued string) (options []option, rest []string) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, value, inline := strings.Cut(args[0], "=")
		args = args[1:]
		if name == "--" {
			break
		}
		if !inline && wordlist.In(name, valued) && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		options = append(options, option{name, value})
	}
	return options, args
}

func (l *Launch) refuseOption(name string) {
	l.refuse("the option " + name + " may change what " + l.Launcher + " fetches or runs")
}

// optionName leaves out a value, which may be a secret.
func optionName(arg string) string {
	name, _, _ := strings.Cut(arg, "=")
	return name
}
