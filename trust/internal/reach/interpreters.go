package reach

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// inputLanguage returns the language in which a command runs its standard input, or "".
func inputLanguage(argv []string) language {
	for len(argv) > 0 && (isWrapper(programName(argv[0])) || strings.HasPrefix(argv[0], "-")) {
		argv = argv[1:]
	}
	if len(argv) == 0 {
		return ""
	}
	lang := interpreterOf(argv[0])
	for _, arg := range argv[1:] {
		if arg == "-" || arg == "-s" || arg == "/dev/stdin" {
			break
		}
		if !strings.HasPrefix(arg, "-") {
			return ""
		}
	}
	return lang
}

func isInlineFlag(lang language, flag string) bool {
	switch lang {
	case shell, python:
		return len(flag) > 1 && flag[0] == '-' && flag[1] != '-' && strings.Contains(flag, "c") && len(flag) <= 6
	case windows:
		return wordlist.In(strings.ToLower(flag), "/c /k -c -command")
	}
	return wordlist.In(flag, "-e --eval -p --print -pe eval") || lang == generic && flag == "-E"
}

func loadsCode(flag string) bool {
	return wordlist.In(flag, "-r --require --import --loader --experimental-loader --preload --rcfile --init-file")
}

func takesValue(lang language, flag string) bool {
	if lang == shell && len(flag) > 1 && flag[1] != '-' && (flag[0] == '-' || flag[0] == '+') {
		return strings.HasSuffix(flag, "o") || strings.HasSuffix(flag, "O")
	}
	return loadsCode(flag) || wordlist.In(strings.ToLower(flag), "--env-file --config --tsconfig --conditions -executionpolicy") ||
		lang == python && wordlist.In(flag, "-W -X") || lang == generic && wordlist.In(flag, "-d -I")
}

// splitOptions parts the leading options that name code from their values, as in -mhttp.server and --require=./x.
func splitOptions(lang language, args []string) []string {
	var split []string
	for i, arg := range args {
		switch option, value, joined := strings.Cut(arg, "="); {
		case !strings.HasPrefix(arg, "-"):
			return append(split, args[i:]...)
		case lang == python && len(arg) > 2 && arg[1] == 'm':
			split = append(split, "-m", arg[2:])
		case joined && (loadsCode(option) || option == "--run"):
			split = append(split, option, value)
		default:
			split = append(split, arg)
		}
	}
	return split
}

func inlineCode(lang language, rest []string) string {
	if lang == windows {
		return strings.Join(rest, " ")
	}
	if rest[0] == "--" && len(rest) > 1 {
		return rest[1]
	}
	return rest[0]
}

// interpret follows an interpreter's arguments: inline code, a module, or a script and what comes after it.
func (w *walker) interpret(name string, lang language, args []string, at scope) {
	outer := w.sourced
	defer func() { w.sourced = outer }()
	if w.sourced = name == "." || name == "source"; w.sourced {
		w.proof.sources = append(w.proof.sources, at.script)
	}
	if !w.released {
		w.configs(w.program(name, args).configs)
	}
	args = splitOptions(lang, args)
	for i := 0; i < len(args); i++ {
		arg, hasValue := args[i], i+1 < len(args)
		switch {
		case hasValue && isInlineFlag(lang, arg):
			w.proveFlag(name, lang, arg, at)
			at.inline, at.wrapped = true, false
			w.source(inlineCode(lang, args[i+1:]), lang, at)
			// Node goes on reading its own options after the code.
			if rest := args[i+2:]; lang == javascript && len(rest) > 0 && rest[0] != "--" && strings.HasPrefix(rest[0], "-") {
				w.computed(at, "gives %s the option %s", name, rest[0])
			}
			w.scriptArguments(args[i+2:], at)
			return
		case hasValue && lang == python && arg == "-m":
			w.pythonMain(args[i+1], args[i+2:], at)
			return
		case hasValue && lang == javascript && arg == "--run":
			w.runTool("npm", programOf("npm", nil), []string{"run", args[i+1]}, at)
			return
		case hasValue && takesValue(lang, arg):
			i++
			w.optionWithValue(name, lang, arg, args[i], at)
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+") || lang == javascript && (arg == "run" || arg == "watch"):
			if wordlist.In(arg, "--version --help") || arg == "-V" && lang == python || arg == "-v" && lang == javascript {
				at.hasInput = true
			} else {
				w.proveFlag(name, lang, arg, at)
			}
			w.argument(arg, at)
		default:
			for _, file := range w.run(arg, lang, at) {
				if lang == python {
					w.pythonStartsIn(filepath.Dir(file.Real))
				}
			}
			if lang == python {
				for _, path := range w.candidates(arg, at) {
					w.shadowedLibrary(filepath.Dir(path))
				}
			}
			w.scriptArguments(args[i+1:], at)
			return
		}
	}
	if !at.hasInput {
		w.computed(at, "runs the code that it gives to %s as input", name)
	}
}

func (w *walker) optionWithValue(name string, lang language, option, value string, at scope) {
	switch {
	case loadsCode(option) && (strings.HasPrefix(value, ".") || filepath.IsAbs(value) && !w.guesses):
		if lang != javascript {
			w.proveFlag(name, lang, option, at)
		}
		w.run(value, lang, at)
		return
	case lang == shell && wordlist.In(value, "pipefail errexit nounset xtrace"):
		w.proveFlag(name, lang, option, at)
	default:
		w.open(at, "gives %s the option %s", name, option)
	}
	w.argument(value, at)
}

// proveFlag opens the result for an interpreter's option, unless it is known to load nothing.
func (w *walker) proveFlag(name string, lang language, flag string, at scope) {
	isLetters := func(letters string) bool {
		return !strings.HasPrefix(flag, "--") && strings.Trim(flag[1:], letters) == ""
	}
	switch option, _, _ := strings.Cut(flag, "="); {
	case flag == "--" || flag == "-":
	case lang == shell && (isLetters("ceuxvofnlE") || wordlist.In(flag, "--noprofile --norc --posix --login")):
	case lang == python && isLetters("cuBEIsSOqb"):
	case lang == javascript && (name == "bun" && flag == "run" || wordlist.In(option, `-e --eval -p --print --no-warnings --no-deprecation
		--disable-warning --enable-source-maps --experimental-strip-types --max-old-space-size --input-type --trace-warnings`)):
	default:
		w.open(at, "gives %s the option %s", name, flag)
		w.proof.computes = w.proof.computes || flag == "-s"
	}
}
