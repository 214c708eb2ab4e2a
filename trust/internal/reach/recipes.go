package reach

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// recipes follows make, just or task: their files, and the commands of the targets that are asked for.
// The result is open in any case, as these programs have many more ways to run code.
func (w *walker) recipes(name string, p program, args []string, at scope) {
	files, named, goals := w.findUpwards(p.configs), 0, []string{}
	for i, arg := range args {
		switch {
		case i > 0 && wordlist.In(args[i-1], "-f --file --makefile --justfile -t --taskfile"):
			for _, file := range w.existing(arg, scope{script: at.script}) {
				files, named = append(files, w.view.Read(file.Path)), named+1
			}
		case !strings.HasPrefix(arg, "-") && (i == 0 || !isDirectoryFlag(args[i-1])):
			goals = append(goals, arg)
		case !wordlist.In(arg, "-s --silent -k -B -C -f --no-print-directory") && strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "-j"):
			// An option such as --eval can ask for any target.
			goals = append(goals, unknown)
		}
	}
	if !slices.ContainsFunc(goals, func(goal string) bool { return goal != unknown && !strings.Contains(goal, "=") }) {
		goals = append(goals, defaultGoal)
	}
	for i, file := range files {
		isNamed := i >= len(files)-named
		if isNamed {
			w.cover(file)
		} else {
			w.script(file, "")
		}
		// The nearest files are those that make reads. Others may be included, and then count whole.
		isRead := isNamed || named == 0 && (name == "just" || filepath.Dir(file.Path) == w.dir() && filepath.Ext(file.Path) == "")
		switch {
		case w.released || file.Data == nil || name == "task":
		case name == "just" && isRead:
			w.followRules(file, readJustfile, goals, filepath.Dir(file.Path))
		case isRead:
			w.goals[file] = append(w.goals[file], goals...)
			w.followRules(file, readMakefile, goals, w.dir())
		default:
			w.goals[file] = append(w.goals[file], unknown)
		}
	}
}

// defaultGoal stands for the first target of a file.
const defaultGoal = ""

// rule is a target of make or a recipe of just.
type rule struct {
	targets, needs []string
	commands       []string
	// lines are its places among the file's lines. They are only kept for a rule that does nothing unless it is asked for.
	lines []int
}

// ruleFile is a makefile or a justfile.
type ruleFile struct {
	rules     []*rule
	variables map[string]string
	includes  []string
	// atStart are the commands that run as the file is read.
	atStart []string
	// lines are all but blank lines and comments, with continued lines joined.
	lines []string
	// expand puts the values of variables into a rule's text.
	expand func(text string, r *rule) string
}

// reached returns the rules that the goals lead to.
func (f *ruleFile) reached(goals []string) (rules []*rule) {
	byTarget := map[string][]*rule{}
	for _, r := range f.rules {
		for _, target := range r.targets {
			if target = f.expand(target, nil); byTarget[defaultGoal] == nil && !strings.HasPrefix(target, ".") && !strings.Contains(target, "%") {
				byTarget[defaultGoal] = []*rule{r}
			}
			byTarget[target] = append(byTarget[target], r)
		}
	}
	if goal := f.variables[".DEFAULT_GOAL"]; slices.Contains(goals, defaultGoal) && goal != "" {
		goals = append(slices.Clip(goals), goal)
	}
	seen := map[*rule]bool{}
	for goals = slices.Clone(goals); len(goals) > 0; goals = goals[1:] {
		for _, r := range byTarget[goals[0]] {
			if !seen[r] {
				seen[r], rules = true, append(rules, r)
				goals = append(goals, strings.Fields(f.expand(strings.Join(r.needs, " "), nil))...)
			}
		}
		delete(byTarget, goals[0])
	}
	return rules
}

func (w *walker) followRules(file *snapshot.File, read func(string) *ruleFile, goals []string, dir string) {
	if !w.once(file.Path, strings.Join(goals, " "), "rules") || !w.spend(snapshot.CostSyntaxByte, 2*len(file.Data)) {
		return
	}
	rules := read(string(file.Data))
	run := func(command string, r *rule) {
		w.within(dir, func() { w.shell(rules.expand(command, r), scope{script: file.Path, inline: true}) })
	}
	for _, command := range rules.atStart {
		run(command, nil)
	}
	for _, r := range rules.reached(append(slices.Clip(goals), filepath.Base(file.Path))) {
		for _, command := range r.commands {
			run(command, r)
		}
	}
	for _, name := range rules.includes {
		for _, match := range w.view.Glob(dir, rules.expand(name, nil)) {
			if w.cover(match.File); match.Data != nil && w.enter() {
				w.goals[match.File] = append(w.goals[match.File], unknown)
				w.followRules(match.File, read, goals, dir)
				w.leave()
			}
		}
	}
}

// expandWith replaces each reference between open and one of the closing marks. What is not known becomes a shell's
// variable, which is not known either.
func expandWith(text, open string, closing func(rest string) (name, after string), value func(name string) (string, bool)) string {
	const maxExpansions, maxBytes = 200, 16 << 10
	var out strings.Builder
	for range maxExpansions {
		before, rest, found := strings.Cut(text, open)
		if !found || out.Len()+len(text) > maxBytes {
			break
		}
		out.WriteString(before)
		name, after := closing(rest)
		if known, ok := value(name); name == "$" {
			out.WriteString("$")
		} else if ok {
			after = known + after
		} else {
			out.WriteString("${_}")
		}
		text = after
	}
	return out.String() + text
}

// makeReference splits what follows a $ into the reference's text and the rest.
func makeReference(rest string) (name, after string) {
	if rest == "" || rest[0] != '(' && rest[0] != '{' {
		return rest[:min(1, len(rest))], rest[min(1, len(rest)):]
	}
	depth := 0
	for i := range len(rest) {
		switch rest[i] {
		case '(', '{':
			depth++
		case ')', '}':
			if depth--; depth == 0 {
				return rest[1:i], rest[i+1:]
			}
		}
	}
	return rest, ""
}

func readMakefile(text string) *ruleFile {
	f := &ruleFile{variables: map[string]string{"MAKE": "make", "CURDIR": ".", "PWD": "."}}
	f.expand = func(text string, r *rule) string {
		return expandWith(text, "$", makeReference, func(name string) (string, bool) {
			if r != nil && (name == "<" || name == "^") {
				return strings.Join(r.needs, " "), true
			}
			value, ok := f.variables[name]
			return value, ok
		})
	}
	var current *rule
	// nesting counts the conditionals and definitions that are open.
	nesting, continued := 0, ""
	for line := range strings.SplitSeq(text, "\n") {
		if line = continued + line; (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 && len(line) < 64<<10 {
			continued = line + "\n"
			continue
		}
		continued = ""
		code, _, _ := strings.Cut(strings.ReplaceAll(line, "\\\n", " "), "#")
		words := strings.Fields(code)
		if line = strings.TrimSuffix(line, "\r"); len(words) == 0 && nesting == 0 && (line == "" || line[0] == '#') {
			continue
		}
		f.lines = append(f.lines, line)
		if current != nil && strings.HasPrefix(line, "\t") {
			current.commands = append(current.commands, strings.TrimLeft(line, "\t @+-"))
			if current.lines != nil {
				current.lines = append(current.lines, len(f.lines)-1)
			}
			continue
		}
		for _, rest := range strings.Split(code, "$(shell ")[1:] {
			command, _ := makeReference("(" + rest)
			f.atStart = append(f.atStart, command)
		}
		head, tail, isRule := strings.Cut(code, ":")
		name, value, assigns := strings.Cut(code, "=")
		switch {
		case len(words) == 0:
		case wordlist.In(words[0], "ifeq ifneq ifdef ifndef else endif endef") || slices.Contains(words[:min(3, len(words))], "define"):
			// The recipe may go on within the conditional.
			if current != nil {
				current.lines = nil
			}
			if wordlist.In(words[0], "endif endef") {
				nesting--
			} else if words[0] != "else" {
				nesting++
			}
		case wordlist.In(words[0], "include -include sinclude"):
			current, f.includes = nil, append(f.includes, words[1:]...)
		case assigns && (!isRule || len(name) <= len(head)+2):
			if names := strings.Fields(strings.TrimRight(name, ":+?!")); strings.HasSuffix(name, "!") {
				f.atStart = append(f.atStart, value)
			} else if len(names) > 0 && strings.HasSuffix(name, "+") {
				f.variables[names[len(names)-1]] += " " + strings.TrimSpace(value)
			} else if len(names) > 0 {
				f.variables[names[len(names)-1]] = strings.TrimSpace(value)
			}
			current = nil
		case isRule:
			needs, command, _ := strings.Cut(strings.TrimPrefix(tail, ":"), ";")
			current = &rule{targets: strings.Fields(head), needs: strings.Fields(needs), commands: []string{strings.TrimLeft(command, " @+-")}}
			if len(current.targets) == 1 && isPlainTarget(current.targets[0]) && nesting == 0 && !strings.ContainsAny(tail, `$%=:;\`) {
				current.lines = []int{len(f.lines) - 1}
			}
			f.rules = append(f.rules, current)
		default:
			current = nil
		}
	}
	if continued != "" {
		f.lines = append(f.lines, continued)
	}
	return f
}

// isPlainTarget reports whether no built-in rule of make's can ask for a name, as they all add a dot or a folder.
func isPlainTarget(name string) bool {
	return strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") == "" &&
		!strings.ContainsAny(name, `./,$%()*?[~\`) && !strings.Contains(strings.ToLower(name), "makefile")
}

// coverMakefiles narrows each makefile's cover to the lines that can act for the goals that were asked for.
func (w *walker) coverMakefiles() {
	for file, goals := range w.goals {
		name := w.view.Name(file.Path)
		if w.covers[name].Sum != file.SHA256 || w.proof.computes && !w.guesses || slices.ContainsFunc(goals, hasUnknown) {
			continue
		}
		if text, ok := readMakefile(string(file.Data)).withoutIdleRules(append(goals, filepath.Base(file.Path))); ok {
			digest := sha256.Sum256([]byte(text))
			w.covers[name] = Cover{Path: name, Sum: hex.EncodeToString(digest[:]), File: file}
		}
	}
}

// withoutIdleRules returns a makefile's text without the literal rules that nothing else in it names. It reports
// false if a target can be asked for by a name that is worked out.
func (f *ruleFile) withoutIdleRules(goals []string) (string, bool) {
	idle, byTarget := map[int]bool{}, map[string][]*rule{}
	hasDefault := false
	for _, r := range f.rules {
		isSpecial := len(r.targets) == 1 && strings.HasPrefix(r.targets[0], ".")
		// Up to the first plain rule, any may be the default.
		if r.lines != nil && hasDefault {
			byTarget[r.targets[0]] = append(byTarget[r.targets[0]], r)
			for _, line := range r.lines {
				idle[line] = true
			}
		}
		hasDefault = hasDefault || r.lines != nil && !isSpecial
	}
	isPhony := func(line string) bool {
		return strings.HasPrefix(line, ".PHONY:") && !strings.ContainsAny(line, "$;#=")
	}
	// A rule is needed if its name is a word anywhere in what is kept.
	words := slices.Clone(goals)
	keep := func(line string) {
		words = append(words, strings.FieldsFunc(line, func(r rune) bool { return r > '~' || r != '-' && (r == '$' || !isNameByte(byte(r))) })...)
	}
	for i, line := range f.lines {
		if !idle[i] && !isPhony(line) {
			keep(line)
		}
	}
	for ; len(words) > 0; words = words[1:] {
		for _, r := range byTarget[words[0]] {
			for _, line := range r.lines {
				delete(idle, line)
				keep(f.lines[line])
			}
		}
		delete(byTarget, words[0])
	}
	var text strings.Builder
	for i, line := range f.lines {
		if isPhony(line) {
			names := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(line[len(".PHONY:"):], "\\\n", " ")), func(name string) bool { return byTarget[name] != nil })
			if len(names) == 0 {
				continue
			}
			line = ".PHONY: " + strings.Join(names, " ")
		}
		if !idle[i] {
			text.WriteString(line + "\n")
		}
	}
	kept := text.String()
	worksOutNames := slices.ContainsFunc(f.rules, func(r *rule) bool {
		return (r.lines == nil || !idle[r.lines[0]]) && (slices.ContainsFunc(r.needs, mayNameAnyTarget) || slices.ContainsFunc(r.commands, asksForComputedGoal))
	})
	isOdd := slices.ContainsFunc([]string{"(eval", "{eval", ".RECIPEPREFIX", ".SECONDEXPANSION", "MAKEFILES", "MAKEFLAGS", "MAKEFILE_LIST", "define", "vpath", "VPATH", ".SUFFIXES"},
		func(word string) bool { return strings.Contains(kept, word) })
	return kept, !worksOutNames && !isOdd && len(f.includes) == 0 && !strings.Contains(f.variables[".DEFAULT_GOAL"], "$") &&
		!slices.ContainsFunc(f.lines, func(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), "$") })
}

// mayNameAnyTarget reports whether a prerequisite may stand for a plain target that it does not spell.
func mayNameAnyTarget(need string) bool {
	return strings.ContainsAny(need, `$\`) || strings.ContainsAny(need, "%*?[") && !strings.Contains(strings.TrimPrefix(need, "./"), ".")
}

func asksForComputedGoal(command string) bool {
	_, after, found := strings.Cut(strings.ToLower(command), "make")
	return found && strings.ContainsAny(after, "$`")
}

func readJustfile(text string) *ruleFile {
	f := &ruleFile{variables: map[string]string{"justfile_directory()": ".", "just_executable()": "just"}}
	f.expand = func(text string, _ *rule) string {
		closing := func(rest string) (string, string) {
			name, after, _ := strings.Cut(rest, "}}")
			return strings.TrimSpace(name), after
		}
		return expandWith(text, "{{", closing, func(name string) (string, bool) {
			value, ok := f.variables[name]
			return value, ok
		})
	}
	var current *rule
	for line := range strings.SplitSeq(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\\\n", " "), "\n") {
		head, tail, hasColon := strings.Cut(line, ":")
		words := strings.Fields(head)
		switch value, assigns := strings.CutPrefix(tail, "="); {
		case len(words) == 0 || line[0] == '#' || line[0] == '[':
		case line[0] == ' ' || line[0] == '\t':
			if current != nil {
				current.commands = append(current.commands, strings.TrimLeft(line, " \t@-"))
			}
		case wordlist.In(words[0], "import import?") && len(words) > 1:
			f.includes = append(f.includes, strings.Trim(words[1], `"'`))
		case assigns && words[0] == "alias":
			f.rules = append(f.rules, &rule{targets: []string{".alias", words[len(words)-1]}, needs: strings.Fields(value)})
		case assigns && strings.Contains(value, "`"):
			f.atStart = append(f.atStart, strings.Split(value, "`")[1])
		case assigns:
			f.variables[words[len(words)-1]] = strings.Trim(value, ` "'`)
		case hasColon:
			current = &rule{targets: []string{strings.TrimPrefix(words[0], "@")}, needs: splitWords(tail)}
			f.rules = append(f.rules, current)
		}
	}
	return f
}
