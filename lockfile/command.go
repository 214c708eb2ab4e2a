package lockfile

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// Limits on one command. Past them, the rest counts as a download that cannot be determined.
const (
	maxNesting = 16
	maxScript  = 256 << 10
	// maxBrackets keeps the shell parser, which recurses, off very deep input.
	maxBrackets = 10000
	maxCommands = 20000
)

// Launches returns the packages that a command would fetch and run, in order. It looks inside shell
// lines (sh -c, cmd /c, powershell -Command), behind wrappers such as env, and into arguments that are
// themselves commands. A download whose package cannot be determined is still a Launch, with
// Unpinnable set. It does not open the scripts that a command names.
func Launches(argv []string) []Launch {
	var f finder
	f.command(argv, route{})
	if f.exhausted {
		f.found = append(f.found, Launch{Launcher: "a command",
			Unpinnable: "the command is too large or too deeply nested to read"})
	}
	return f.found
}

type finder struct {
	found     []Launch
	commands  int
	exhausted bool
}

// route is how a command was reached.
type route struct {
	depth   int
	bypass  string
	viaExec bool
}

func (r route) bypassed(reason string) route {
	if r.bypass == "" {
		r.bypass = reason
	}
	return r
}

const (
	shells        = "sh bash zsh dash ksh ash fish"
	windowsShells = "cmd powershell pwsh"
	// textPrograms take a launcher's name as data.
	textPrograms = "echo printf grep egrep rg which type hash whereis where test [ jq cat ls man pgrep pkill git gh say notify-send"
)

func programName(word string) string {
	name := strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:])
	for _, suffix := range []string{".exe", ".cmd", ".bat", ".ps1"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

func leadsToLaunch(word string) bool {
	name := programName(word)
	row, known := toolFor(word)
	return known && row.read != nil || wordlist.In(name, shells) || wordlist.In(name, windowsShells)
}

func (f *finder) command(argv []string, r route) {
	if len(argv) == 0 {
		return
	}
	r.depth++
	if f.commands++; r.depth > maxNesting || f.commands > maxCommands {
		f.exhausted = true
		return
	}
	// Some agents take a whole command line where the program belongs.
	if words := strings.Fields(argv[0]); len(words) > 1 && !leadsToLaunch(argv[0]) || len(words) > 1 && leadsToLaunch(words[0]) {
		f.command(slices.Concat(words, argv[1:]), r)
		return
	}
	program, args := programName(argv[0]), argv[1:]
	if f.launcher(argv, r) {
		return
	}
	if program == "trust" && len(args) > 0 && args[0] == "exec" {
		_, rest := leadingOptions(args[1:], "--agent --expect")
		f.command(rest, route{depth: r.depth, viaExec: true})
		return
	}
	r.viaExec = false
	switch {
	case wordlist.In(program, shells):
		f.shell(args, r)
	case wordlist.In(program, windowsShells):
		f.windowsShell(args, r.bypassed("it starts through "+program))
	case program == "eval":
		f.script(strings.Join(args, " "), r)
	case program == "env":
		f.env(args, r)
	case program == "command" && len(args) > 0 && wordlist.In(args[0], "-v -V"), wordlist.In(program, textPrograms):
	case wordlist.In(program, "exec command nohup time nice stdbuf setsid timeout"):
		options, rest := leadingOptions(args, "-a -n -s -k -i -o -e")
		if program == "command" && len(options) > 0 {
			r = r.bypassed("it resets PATH")
		}
		if program == "timeout" && len(rest) > 0 {
			rest = rest[1:]
		}
		f.command(rest, r)
	default:
		if launch, ok := addressedLaunch(program, args); ok {
			f.found = append(f.found, launch)
		}
		f.arguments(args, r)
	}
}

// launcher records the launch that a command itself makes, with those in its arguments. It reports false for none.
func (f *finder) launcher(argv []string, r route) bool {
	row, known := toolFor(argv[0])
	if !known || row.read == nil {
		return false
	}
	launch, ok := row.read(row.Program, argv[1:])
	if !ok {
		return false
	}
	if argv[0] != row.Program {
		r = r.bypassed("it names " + row.Program + " by a path or file name")
	}
	launch.Bypass, launch.ViaExec = r.bypass, r.viaExec
	f.found = append(f.found, launch)
	r.viaExec = false
	if row.Ecosystem == "" {
		// Where its own words end is not known.
		f.arguments(argv[1:], r)
	} else if launch.Ecosystem == OCI {
		f.arguments(launch.Args, r)
	} else {
		// The package may be a launcher too, as in `npx pnpm dlx NAME`.
		f.arguments(slices.Concat([]string{cmp.Or(launch.Program, launch.Name)}, launch.Args), r)
	}
	return true
}

// arguments finds commands that are handed to another program, as words or in one string.
func (f *finder) arguments(args []string, r route) {
	r = r.bypassed("another program starts it")
	for i, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(name, "-") {
			arg = value
		} else if module, ok := strings.CutPrefix(arg, "-m"); ok && leadsToLaunch(module) {
			arg, args = module, slices.Concat(args[:i], []string{module}, args[i+1:]) // python -mpipx
		}
		first, _, several := strings.Cut(strings.TrimSpace(arg), " ")
		if !leadsToLaunch(first) || strings.Contains(first, "://") {
			continue
		}
		before := len(f.found)
		if several {
			f.script(arg, r)
			continue
		}
		if f.command(args[i:], r); len(f.found) > before || f.exhausted {
			return
		}
	}
}

func (f *finder) env(args []string, r route) {
	options, rest := leadingOptions(args, "-u --unset -C --chdir -S --split-string -P")
	for _, o := range options {
		switch {
		case wordlist.In(o.name, "-S --split-string"):
			f.command(slices.Concat([]string{"env"}, strings.Fields(o.value), rest), r)
			return
		case !wordlist.In(o.name, "-C --chdir -u --unset") || o.value == "PATH":
			r = r.bypassed("it resets PATH")
		}
	}
	for len(rest) > 0 && strings.Contains(rest[0], "=") {
		if strings.HasPrefix(rest[0], "PATH=") {
			r = r.bypassed("it sets PATH")
		}
		rest = rest[1:]
	}
	f.command(rest, r)
}

func (f *finder) shell(args []string, r route) {
	inline := false
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		arg := args[0]
		args = args[1:]
		short := !strings.HasPrefix(arg, "--")
		if arg == "--login" || short && strings.ContainsAny(arg, "li") {
			r = r.bypassed("a login or interactive shell can reset PATH")
		}
		inline = inline || short && strings.Contains(arg, "c") || arg == "--command"
		if (short && strings.ContainsAny(arg, "oO") || wordlist.In(arg, "--rcfile --init-file")) && len(args) > 0 {
			args = args[1:]
		}
	}
	if inline && len(args) > 0 {
		f.script(args[0], r)
		args = args[1:]
	}
	f.arguments(args, r)
}

func (f *finder) windowsShell(args []string, r route) {
	for i, arg := range args {
		switch flag := strings.ToLower(arg); {
		case wordlist.In(flag, "/c /k //c -c -command"):
			// Backslashes are path separators here, not escapes.
			f.words(strings.Join(args[i+1:], " "), r)
			return
		case wordlist.In(flag, "-e -ec -enc -encodedcommand"):
			f.found = append(f.found, Launch{Launcher: "powershell", Unpinnable: "the command is encoded"})
			return
		}
	}
	f.arguments(args, r)
}

// words reads a line that is not POSIX shell: split at operators and spaces, with quotes dropped.
func (f *finder) words(line string, r route) {
	line = strings.NewReplacer(`"`, "", "'", "").Replace(line)
	for part := range strings.FieldsFuncSeq(line, func(c rune) bool { return strings.ContainsRune("&|;\n()`", c) }) {
		f.command(strings.Fields(part), r)
	}
}

func (f *finder) script(text string, r route) {
	if len(text) > maxScript || strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets {
		f.exhausted = true
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		f.words(text, r.bypassed("its shell line could not be parsed"))
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			if node.Name != nil && node.Name.Value == "PATH" {
				r = r.bypassed("it sets PATH")
			}
		case *syntax.CallExpr:
			if len(node.Args) > 0 && wordlist.In(node.Args[0].Lit(), ". source nvm alias") {
				r = r.bypassed("it loads shell code that can set PATH")
			}
		}
		return true
	})
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			f.assigned(text, node, r)
		case *syntax.Stmt:
			f.statement(text, node, r)
		}
		return !f.exhausted
	})
}

// assigned finds a launcher that is kept in a variable, to be run from there.
func (f *finder) assigned(text string, assign *syntax.Assign, r route) {
	if assign.Value == nil {
		return
	}
	value := wordText(text, assign.Value.Parts, false)
	if takesPackageFirst(value) {
		f.found = append(f.found, Launch{Launcher: value, Unpinnable: computedPackage})
		return
	}
	f.arguments([]string{value}, r)
}

// takesPackageFirst reports whether a program, such as npx, needs no subcommand to run a package.
func takesPackageFirst(program string) bool {
	row := tools()[program]
	if row.read == nil {
		return false
	}
	_, launches := row.read(program, []string{"name"})
	return launches
}

func (f *finder) statement(text string, statement *syntax.Stmt, r route) {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return
	}
	argv := make([]string, len(call.Args))
	for i, arg := range call.Args {
		argv[i] = wordText(text, arg.Parts, false)
	}
	// The walk reaches a substitution by itself, so its text must not be read as a command line too.
	if strings.Contains(argv[0], "$(") || strings.Contains(argv[0], "`") {
		argv[0] = "$PROGRAM/" + programName(argv[0][strings.LastIndexAny(argv[0], ")`")+1:])
	}
	before := len(f.found)
	f.command(argv, r)
	refusePatterns(f.found[before:], call, argv)
	if !wordlist.In(programName(argv[0]), shells) {
		return
	}
	for _, redirect := range statement.Redirs {
		input := redirect.Hdoc
		if redirect.Op == syntax.WordHdoc {
			input = redirect.Word
		}
		if input != nil {
			r.depth++
			if f.exhausted = f.exhausted || r.depth > maxNesting; !f.exhausted {
				f.script(wordText(text, input.Parts, false), r)
			}
		}
	}
}

// refusePatterns covers a launch such as `npx docs@*`, where a file named docs@npm:other picks the package.
func refusePatterns(found []Launch, call *syntax.CallExpr, argv []string) {
	if len(found) == 0 {
		return
	}
	first := &found[0]
	for _, arg := range call.Args[:max(len(argv)-len(first.Args), 0)] {
		for _, part := range arg.Parts {
			if text, ok := part.(*syntax.Lit); ok && strings.ContainsAny(text.Value, "*?[") && first.Key() != "" {
				first.refuse("the shell may replace an unquoted *, ? or [ in it with a file's name")
			}
			// Among a container's options, one more word is another image.
			parameter, isParameter := part.(*syntax.ParamExp)
			if _, runs := part.(*syntax.CmdSubst); (runs || isParameter && parameter.Exp != nil) && len(first.Options) > 0 && first.Bypass == "" {
				first.Bypass = "an unquoted substitution among its options may become several words"
			}
		}
	}
}

// wordText removes a word's quotes and escapes. Expansions stay as they were written.
func wordText(source string, parts []syntax.WordPart, quoted bool) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if part.Value[i] == '\\' && i+1 < len(part.Value) && (!quoted || strings.IndexByte("$`\"\\", part.Value[i+1]) >= 0) {
					i++
				}
				text.WriteByte(part.Value[i])
			}
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(wordText(source, part.Parts, true))
		default:
			if start, end := part.Pos().Offset(), part.End().Offset(); start <= end && end <= uint(len(source)) {
				text.WriteString(source[start:end])
			} else {
				text.WriteString("$UNKNOWN")
			}
		}
	}
	return text.String()
}
