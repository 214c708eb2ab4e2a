package reach

import (
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// site is a place where a script loads code, starts a program or builds a path, other than by a plain import.
type site struct {
	does action
	// words are its arguments. A part that is not a string literal is unknown.
	words []string
}

type action uint8

const (
	loads action = iota + 1
	starts
	joins
)

// maxSiteBytes is how much of a call's arguments is read.
const maxSiteBytes = 400

// actionOf says what a function does, given the text around its name.
func actionOf(before, name, after string, lang language) action {
	isMethod := strings.HasSuffix(before, ".")
	isOfChildProcess := isMethod && wordlist.EndsWith(before, `cp. child_process. childProcess. child_process'). child_process").`)
	switch name {
	case "join", "resolve", "joinpath", "Path", "expand_path", "Join-Path":
		return joins
	case "require", "import":
		if !isMethod && lang != python && lang != windows {
			return loads
		}
	case "load", "require_relative", "require_once", "dofile":
		if !isMethod && lang == generic {
			return loads
		}
	case "import_module", "__import__", "spec_from_file_location", "run_path", "run_module", "SourceFileLoader":
		return loads
	case "exec":
		if lang == python && !isMethod {
			return loads
		}
		// As a method it is most often that of a regular expression or a database.
		if !isMethod || isOfChildProcess {
			return starts
		}
	case "run", "call":
		if strings.HasSuffix(before, "subprocess.") || lang == python && !isMethod && strings.HasPrefix(after, "([") {
			return starts
		}
	case "fork":
		if lang == javascript && (!isMethod || isOfChildProcess) {
			return loads
		}
	case "system":
		if strings.HasSuffix(before, "os.") || !isMethod && lang == generic {
			return starts
		}
	case "execSync", "execAsync", "execFile", "execFileSync", "execa", "execaSync", "spawn", "spawnSync", "Popen", "popen", "check_call", "check_output", "shell_exec":
		return starts
	}
	return 0
}

func isNameByte(b byte) bool {
	return b == '_' || b == '$' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// findSites looks at every name, in strings and comments too, for the reason that findLiterals does.
// It stops when pay refuses.
func findSites(text string, lang language, pay func() bool) (sites []site) {
	for i := 0; i < len(text); i++ {
		start := i
		for i < len(text) && (isNameByte(text[i]) || text[i] == '-' && lang == windows) {
			i++
		}
		does, arguments := siteAt(text[:start], text[start:i], text[i:min(len(text), i+maxSiteBytes)], lang)
		if does == 0 {
			continue
		}
		if !pay() {
			break
		}
		words := readArguments(arguments)
		if text[i] == '/' {
			words = words[:min(1, len(words))]
		}
		sites = append(sites, site{does, words})
	}
	return sites
}

// siteAt says what happens at a name, which may be empty, and returns the text of the arguments.
func siteAt(before, name, after string, lang language) (action, string) {
	switch {
	case name != "" && strings.HasPrefix(after, "("):
		// Bun also takes a command as {cmd: [...]}.
		arguments, inObject := strings.CutPrefix(strings.TrimLeft(after[1:], "{ \t\r\n"), "cmd:")
		if !inObject {
			arguments = after[1:]
		}
		return actionOf(before, name, after, lang), arguments
	case lang == javascript && name == "$" && strings.HasPrefix(after, "`"):
		// The shell of Bun, zx and OpenCode's plugins.
		line, _, _ := strings.Cut(after[1:], "`")
		return starts, "`" + line + "`"
	case lang == python && strings.HasPrefix(after, "/"):
		// Pathlib's operator, where it is the first of a chain.
		left, right := name, strings.TrimLeft(after[1:], " ")
		if left == "" {
			left = strings.TrimRight(before[max(0, len(before)-8):], " ")
		}
		if line, _, _ := strings.Cut(after, "\n"); wordlist.StartsWith(right, `" '`) && !wordlist.EndsWith(left, `" '`) {
			return joins, "base" + line
		}
	case name != "" && strings.HasPrefix(after, " ") && (name == "Join-Path" || lang == generic && startsLine(before)):
		line, _, _ := strings.Cut(after, "\n")
		return actionOf(before, name, after, lang), line
	}
	return 0, ""
}

func startsLine(before string) bool {
	before = strings.TrimRight(before[max(0, len(before)-80):], " \t")
	return before == "" || strings.HasSuffix(before, "\n")
}

// readArguments splits the text after a call's opening bracket. Lists are flattened, and named arguments and
// objects end it. The literals within one argument are taken for the steps of a path.
func readArguments(text string) (words []string) {
	var word string
	add := func(step string) {
		switch {
		case word == "":
			word = step
		case step != unknown || !strings.HasSuffix(word, unknown):
			word += "/" + step
		}
	}
	end := func() {
		if word != "" {
			words, word = append(words, word), ""
		}
	}
	depth := 0
	for i := 0; i < len(text) && depth >= 0; i++ {
		switch b := text[i]; {
		case b == '"' || b == '\'' || b == '`':
			content, _, _ := strings.Cut(text[i+1:], string(b))
			add(withoutPlaceholders(content, b == '`' || i > 0 && text[i-1] == 'f'))
			i += len(content) + 1
		case b == '(':
			depth++
		case b == ')':
			depth--
		case depth == 0 && b == ',':
			end()
		case depth == 0 && b == '=':
			return words
		case depth == 0 && (b == '{' || b == ']' || b == ';'):
			depth = -1
		case isNameByte(b):
			start := i
			for i+1 < len(text) && (isNameByte(text[i+1]) || text[i+1] == '.' && i+2 < len(text) && isNameByte(text[i+2])) {
				i++
			}
			switch name, next := text[start:i+1], text[i+1:]; {
			case name == "sys.executable":
				add("python")
			case name == "process.execPath":
				add("node")
			case wordlist.StartsWith(next, `" '`) && len(name) <= 2, name == "href" || name == "resolve":
				// A string's prefix, or a step that leaves a path as it is.
			default:
				add(unknown)
			}
		}
	}
	end()
	return words
}

// withoutPlaceholders makes ${...} and #{...} unknown, and in a template {...} too.
func withoutPlaceholders(text string, isTemplate bool) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "{")
		_, after, closed := strings.Cut(rest, "}")
		if !found || !closed || !isTemplate && !wordlist.EndsWith(before, "$ #") {
			return out.String() + text
		}
		out.WriteString(strings.TrimRight(before, "$#") + unknown)
		text = after
	}
}
