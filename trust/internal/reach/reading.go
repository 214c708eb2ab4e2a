package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// reading is what the tokens of a script say for sure, wherever the script stands.
//
// A script is plain if it loads code only by imports with literal names, and starts programs only by calls whose
// program is literal. The readers hold each use of a name that can do either against the few forms that are known.
type reading struct {
	imports []imported
	starts  []start
	// obstacles say why the script is not plain.
	obstacles []obstacle
	// movesAt and setsVariablesAt are the first lines that change the working folder and the environment, or 0.
	movesAt, setsVariablesAt int
	// printed are the strings that name prose which the script reads, if it also prints.
	printed []string
}

// imported is a module's specifier, or for Python a whole statement.
type imported struct {
	text string
	line int
}

// start is a command that a script starts: a line for a shell, or else a list of words. Dir is its working folder.
type start struct {
	shellLine string
	argv      []string
	dir       string
	line      int
}

type obstacle struct {
	format, word string
	line         int
}

// The obstacles that both readers meet.
const (
	usesName     = "uses %s, which can load or start other code"
	cannotBeRead = "has %s that cannot be read for sure"
)

func (r *reading) obstacle(at token, format, word string) {
	if len(r.obstacles) < maxReasons {
		r.obstacles = append(r.obstacles, obstacle{format, word, at.line})
	}
}

// read reads a script once, however many agents run it. It is nil if the work has run out.
func (w *walker) read(text string, lang language) *reading {
	key := scriptKey{text, lang}
	if !w.spend(snapshot.CostTextByte, len(text)/16) {
		return nil
	}
	if found := w.work.readings[key]; found != nil {
		return found
	}
	if !w.spend(snapshot.CostTextByte, len(text)) {
		return nil
	}
	code, failedAt := lex(text, lang, w.work.tokens)
	w.work.tokens = code
	// A token takes as long as eight bytes do, so dense code costs more than its size.
	if !w.spend(snapshot.CostTextByte, max(0, 8*len(code)-len(text))) {
		return nil
	}
	r := &reading{}
	if failedAt > 0 {
		r.obstacle(token{line: failedAt}, cannotBeRead, "syntax")
	}
	if lang == python {
		r.python(text, code)
	} else {
		r.javascript(code)
	}
	if !w.spend(snapshot.CostTextByte, 64*len(r.imports)) {
		return nil
	}
	r.printed = printedProse(code)
	if w.work.readings == nil {
		w.work.readings = map[scriptKey]*reading{}
	}
	w.work.readings[key] = r
	return r
}

// followReading follows what a script imports and starts, and opens the result unless the script is plain.
func (w *walker) followReading(text string, lang language, at scope) {
	r := w.read(text, lang)
	if r == nil {
		return
	}
	on := func(line int) scope {
		if here := at; !here.inline {
			here.line = line
			return here
		}
		return at
	}
	for _, o := range r.obstacles {
		w.computed(on(o.line), o.format, o.word)
	}
	if lang == python {
		found := &outline{}
		for _, statement := range r.imports {
			found.imports = append(found.imports, statement.text)
		}
		w.python(found, at)
	}
	for _, module := range r.imports {
		if lang == python {
			w.provePythonImport(module.text, on(module.line))
		} else {
			w.javascriptImport(module.text, on(module.line))
		}
	}
	if w.proof.adrift = w.proof.adrift || r.movesAt > 0; r.setsVariablesAt > 0 && w.proof.changesEnvironment == "" {
		w.proof.changesEnvironment = w.describe(on(r.setsVariablesAt))
	}
	for _, s := range r.starts {
		w.start(s, on(s.line))
	}
	w.printsRead(text, lang, at)
}

func (w *walker) start(s start, at scope) {
	w.proof.startsProgram, at.inline, at.wrapped, at.captured = true, true, s.argv != nil, true
	if s.dir != "" {
		w.chdir(s.dir)
	}
	switch {
	case s.argv != nil:
		w.call(s.argv, at)
	case hasUnknown(s.shellLine):
		w.computed(at, computesCommand)
	default:
		w.shell(s.shellLine, at)
	}
}

// printsRead records the prose that a hook's script reads, and may therefore print.
func (w *walker) printsRead(text string, lang language, at scope) {
	if !w.isHook || !strings.Contains(text, "read") && !strings.Contains(text, "open") {
		return
	}
	if r := w.read(text, lang); r != nil {
		for _, name := range r.printed {
			w.prints([]string{unknown + "/" + strings.TrimLeft(name, "/")}, "", scope{script: filepath.Join(w.scriptDir(at), "script")})
		}
	}
}

// printedProse returns the paths of prose on the lines that read a file, and on those that set a name which such a
// line uses. The strings of one line are also tried as the steps of one path.
func printedProse(code tokens) (paths []string) {
	var lines []tokens
	for start, i := 0, 1; i <= len(code); i++ {
		if i == len(code) || code[i].line != code[start].line {
			lines, start = append(lines, code[start:i]), i
		}
	}
	has := func(line tokens, names string) bool {
		return slices.ContainsFunc(line, func(t token) bool { return t.kind == aName && wordlist.In(t.text, names) })
	}
	if !has(code, "print log stdout dump") {
		return nil
	}
	isRead := map[string]bool{}
	for _, line := range slices.Backward(lines) {
		equals := slices.IndexFunc(line, func(t token) bool { return t.kind == aMark && t.text == "=" })
		writes := slices.ContainsFunc(line, func(t token) bool { return t.kind == aString && wordlist.In(t.text, "w a wb ab") })
		if writes || !has(line, "readFileSync readFile read_text open") && (equals < 1 || !isRead[line[equals-1].text]) {
			continue
		}
		var steps []string
		for i, t := range line {
			if t.kind == aName && i > equals {
				isRead[t.text] = true
			} else if t.kind == aString || t.kind == aValue && t.text != "" {
				if steps = append(steps, t.text); isProseName(t.text) && len(steps) <= 8 {
					paths, steps = append(paths, t.text, strings.Join(steps, "/")), nil
				}
			}
		}
	}
	return slices.Compact(paths)
}
