package vscode

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// maxName is the length past which no setting is ordinary. It bounds the work spent on each.
const maxName = 512

// Setting adds an editor setting that no table describes, unless it is an ordinary one.
//
// Any extension can define settings, so no list of them is complete. A setting is ordinary when nothing in
// its name and nothing in its value points to a program, an address, or what agents and terminals may do.
// Both must pass: a switch or a plain word under an unremarkable name has no way to say what should run.
func Setting(s *adapter.Scan, entry adapter.Entry) {
	// Judging a name takes about a third of what its item would.
	if s.OfUser || !s.Spend(entry.File, snapshot.CostItem/3, 1) {
		return
	}
	kind := judge(s, entry)
	switch {
	case kind == adapter.Inert:
	case entry.Value.Is(parse.Object) && !entry.Value.IsEmpty() && len(strings.Join(entry.Key, ".")) <= maxName:
		for _, child := range entry.Children() {
			Setting(s, child)
		}
	case kind == adapter.Code:
		addCode(s, entry)
	default:
		item := entry.Item(kind)
		item.Guard = kind == adapter.Permission
		s.Add(entry.File, item.Reaches(follow(s, entry)))
	}
}

// byField is the verdict on an object whose fields must be judged one by one.
const byField = adapter.Unknown

// judge returns Inert for an ordinary setting, and otherwise what the setting may do.
func judge(s *adapter.Scan, entry adapter.Entry) adapter.Kind {
	name, value := strings.Join(entry.Key, "."), entry.Value
	if len(name) > maxName {
		return adapter.Code
	}
	shape, known := knownShape(s, entry, name)
	if known && shape(value) {
		return adapter.Inert
	}
	all, last := words(name), words(entry.Name())
	isLook := isAtOrBelow(name, looks)
	switch {
	case value.Is(parse.String) && isAddress(value.Text) && !isLook && !pointsToProgram(last), known && value.ContainsText(isAddress):
		return adapter.Redirect
	case !isLook && touchesAgents(entry.Key[0], all):
		if pointsToProgram(all) && !isScalarSwitch(value) {
			return adapter.Code
		}
		return adapter.Permission
	case known:
		return adapter.Code
	case value.Is(parse.Object) && !value.IsEmpty() && (!anyOf(last, selectionWords) || !adapter.MapOf(adapter.IsBool)(value)):
		return byField
	case isLook:
		if len(last) > 0 && wordlist.In(last[len(last)-1], "path command executable args") && !isScalarSwitch(value) {
			return adapter.Code
		}
		return adapter.Inert
	case value.Is(parse.Object), value.IsEmpty(), value.Is(parse.Null), value.Is(parse.String) && value.Text == "":
		return adapter.Inert
	case isScalarSwitch(value):
		return judgeSwitch(entry.Key, value)
	case value.Is(parse.List):
		return judgeList(s, entry)
	}
	return judgeText(s, entry, all, last)
}

func isScalarSwitch(value *parse.Value) bool {
	return value.Is(parse.Bool) || value.Is(parse.Number) || value.Is(parse.String) && wordlist.In(value.Text, "on off always never true false")
}

// judgeSwitch lets a switch pass unless it turns on something that runs, or turns off a check.
func judgeSwitch(key []string, value *parse.Value) adapter.Kind {
	own := words(strings.Join(key[min(1, len(key)-1):], "."))
	isOff := wordlist.In(value.Text, "false off never 0")
	name := " " + strings.Join(own, " ") + " "
	switch {
	case value.Is(parse.Number) && anyOf(own, "port"):
		return adapter.Redirect
	case value.Is(parse.String) && pointsToProgram(own) && !anyOf(own, "detect"):
		// A word such as "on" may as well be the name of a program.
		return adapter.Code
	case anyOf(own, "ssl tls certificate certificates verify signature secure safe safety"), isOff && anyOf(own, "confirm confirmation consent"),
		!isOff && anyOf(own, "unsafe insecure untrusted bypass dangerous dangerously unrestricted confirm confirmation consent") && !anyOf(own[:1], "confirm"):
		return adapter.Permission
	case !isOff && !value.Is(parse.Number) && (anyOf(own, "exec execute execution autorun autostart autoload autoinstall eval script scripts plugin plugins") ||
		slices.ContainsFunc(startPhrases, func(phrase string) bool { return strings.Contains(name, phrase) })):
		return adapter.Code
	}
	return adapter.Inert
}

func judgeList(s *adapter.Scan, entry adapter.Entry) adapter.Kind {
	worst := adapter.Inert
	for _, element := range entry.Value.List {
		if kind := judgeWhole(s, adapter.Entry{Doc: entry.Doc, Key: entry.Key, Value: element}); kind.Severity() < worst.Severity() {
			worst = kind
		}
	}
	return worst
}

// judgeWhole is judge for a value that cannot be split into items.
func judgeWhole(s *adapter.Scan, entry adapter.Entry) adapter.Kind {
	worst := judge(s, entry)
	if worst != byField {
		return worst
	}
	worst = adapter.Inert
	for _, child := range entry.Children() {
		if kind := judgeWhole(s, child); kind.Severity() < worst.Severity() {
			worst = kind
		}
	}
	return worst
}

func judgeText(s *adapter.Scan, entry adapter.Entry, all, last []string) adapter.Kind {
	text, noun := entry.Value.Text, ""
	if len(last) > 0 {
		noun = last[len(last)-1]
	}
	// The first name is the extension's own, which may well be "shell-format".
	own := all[min(len(words(entry.Key[0])), len(all)):]
	if len(entry.Key) == 1 {
		own = all
	}
	isStyle := wordlist.In(noun, styleWords) && isWord(text)
	isSelection := anyOf(last, selectionWords) && !anyOf(last, "command commands cmd args arguments executable binary program plugin plugins script scripts require loader")
	switch {
	case anyOf(own, addressWords) && !isSelection:
		return adapter.Redirect
	case isSelection && isPattern(text):
		return adapter.Inert
	case pointsToProgram(own) && (!isStyle || anyOf(own, "env envs environment")), anyOf(own, roleWords) && !isStyle && !wordlist.In(text, usualTools):
		return adapter.Code
	case wordlist.In(noun, labelWords) && isLabel(text):
		return adapter.Inert
	case !isWord(text), namesProgram(s, entry, text, noun):
		return adapter.Code
	}
	return adapter.Inert
}

// pointsToProgram also looks at the end of each word, for names written without capitals such as sysroot.
func pointsToProgram(name []string) bool {
	return slices.ContainsFunc(name, func(word string) bool {
		return wordlist.In(word, programWords) || slices.ContainsFunc([]string{"path", "paths", "root", "dir", "file", "cmd", "command", "args", "flags", "env", "exe", "bin"},
			func(ending string) bool { return strings.HasSuffix(word, ending) && word != "profile" })
	})
}

// namesProgram reports whether a plain word is a script in the project, or a program that runs whatever it is given.
func namesProgram(s *adapter.Scan, entry adapter.Entry, word, noun string) bool {
	if wordlist.In(strings.ToLower(filepath.Ext(word)), scriptEndings) {
		return true
	}
	if wordlist.In(strings.ToLower(word), "sh bash zsh cmd pwsh env eval curl wget npx uvx touch") && !wordlist.In(noun, "language languages syntax dialect validate probe") {
		return true
	}
	return len(programsNamed(s, entry, word)) > 0
}

// programsNamed returns the files in the project's folder that a plain word may start. Windows looks there
// first, and adds the ending itself, as Node does.
func programsNamed(s *adapter.Scan, entry adapter.Entry, word string) []string {
	var paths []string
	for _, match := range s.ViewOf(entry.File).Find(folderOf(entry), word+"*") {
		name := filepath.Base(match.Path)
		ending := strings.TrimPrefix(strings.ToLower(name), strings.ToLower(word))
		if match.State == snapshot.Folder {
			continue
		}
		if wordlist.In(ending, ".exe .com .cmd .bat .js") || ending == "" && (match.State != snapshot.Regular || reach.IsCode(s.ViewOf(entry.File).Read(match.Path))) {
			paths = append(paths, match.Path)
		}
	}
	return paths
}

func touchesAgents(first string, all []string) bool {
	return wordlist.In(strings.ToLower(first), agentNamespaces) || anyOf(all, agentWords) ||
		slices.ContainsFunc(all, func(word string) bool { return strings.Contains(word, "approv") })
}

// isWord reports whether text can be nothing but a choice among options, a version or an identifier.
func isWord(text string) bool {
	return !strings.HasPrefix(text, "-") && !strings.HasPrefix(text, ".") && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.+#,", r)
	})
}

// isLabel takes words for people to read, with nothing that a shell would act on.
func isLabel(text string) bool {
	return !strings.HasPrefix(text, "-") && !strings.ContainsAny(text, "`$;|&\\/\n")
}

// isPattern takes a glob or a folder, which picks files to look at.
func isPattern(text string) bool {
	text = strings.NewReplacer("${workspaceFolder}", "", "${workspaceRoot}", "", "${default}", "").Replace(text)
	return !strings.HasPrefix(text, "-") && !strings.ContainsAny(text, "`$;|&<>\n\"'") && !isAddress(text)
}

// isAddress includes a Windows share, to which the system sends the user's credentials.
func isAddress(text string) bool {
	return strings.Contains(text, "://") || strings.HasPrefix(text, `\\`) || strings.HasPrefix(text, "//")
}

// words splits a name at punctuation and at capitals, into lower case: "C_Cpp.HTTPProxy" is c cpp http proxy.
func words(name string) []string {
	var all []string
	isUpper := func(i int) bool { return i < len(name) && name[i] >= 'A' && name[i] <= 'Z' }
	isLower := func(i int) bool { return i < len(name) && name[i] >= 'a' && name[i] <= 'z' }
	for start, i := 0, 0; i <= len(name); i++ {
		isLetter := isUpper(i) || isLower(i)
		if !isLetter || isUpper(i) && i > start && (isLower(i-1) || isLower(i+1)) {
			if i > start {
				all = append(all, strings.ToLower(name[start:i]))
			}
			if start = i; !isLetter {
				start++
			}
		}
	}
	return all
}

func anyOf(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return wordlist.In(word, list) })
}

// isAtOrBelow reports whether a dotted name is in a list, or lies below a name that is.
func isAtOrBelow(name, list string) bool {
	for end, r := range name {
		if r == '.' && wordlist.In(name[:end], list) {
			return true
		}
	}
	return wordlist.In(name, list)
}
