package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// shell follows every command in a piece of shell code, whether or not it would be reached.
func (w *walker) shell(source string, at scope) {
	if !w.spend(snapshot.CostSyntaxByte, 4*len(source)) {
		return
	}
	file, err := w.work.parseShell(source)
	if err == nil {
		w.walkFile(file, at)
		return
	}
	if parse.AsError(err).Limit {
		w.fail(err)
		return
	}
	// A shell runs the lines before a syntax error, and this may be another shell's language.
	if w.computed(at, "is not Bash syntax, so the files that it names are a guess"); !w.guesses {
		return
	}
	for line := range strings.Lines(source) {
		if !w.spend(snapshot.CostReference, 4) {
			return
		}
		if file, err := parse.Shell(line); err == nil {
			w.walk(file, at)
			continue
		}
		for _, word := range splitWords(line) {
			w.argument(w.substitute(word), at)
		}
	}
}

// walkFile follows each statement in turn. One that surely moves to a known folder ends a hook's roaming.
func (w *walker) walkFile(file *syntax.File, at scope) {
	roams := w.roams
	defer func() { w.roams = roams }()
	for _, stmt := range file.Stmts {
		first := stmt
		for {
			binary, ok := first.Cmd.(*syntax.BinaryCmd)
			if !ok || binary.Op != syntax.AndStmt && binary.Op != syntax.OrStmt {
				break
			}
			first = binary.X
		}
		if w.roams && !stmt.Background && commandName(first) == "cd" {
			argv, from := w.tracedWords(first, at)
			if w.roams = !filepath.IsAbs(argv[len(argv)-1]) || hasUnknown(argv[len(argv)-1]); !w.roams {
				w.rely(from, at)
			}
		}
		w.walk(stmt, at)
	}
}

// rely records that what runs depends on the values of some variables.
func (w *walker) rely(names []string, at scope) {
	for _, name := range names {
		if !w.guesses && w.once(name, "relied") {
			w.proof.relied = append(w.proof.relied, use{name: name, at: at})
		}
	}
}

func (w *Work) parseShell(source string) (*syntax.File, error) {
	const maxKept, maxKeptBytes = 64, 4 << 10
	if file := w.scripts[source]; file != nil {
		return file, nil
	}
	file, err := parse.Shell(source)
	if err == nil && len(w.scripts) < maxKept && len(source) <= maxKeptBytes {
		if w.scripts == nil {
			w.scripts = map[string]*syntax.File{}
		}
		w.scripts[source] = file
	}
	return file, err
}

func (w *walker) walk(root syntax.Node, at scope) {
	const maxTreeDepth = 2000
	// scopes holds that of each node that is being visited.
	scopes := []scope{at}
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			scopes = scopes[:len(scopes)-1]
			return true
		}
		if len(scopes) > maxTreeDepth {
			w.fail(&parse.Error{Cause: w.describe(at) + " is nested past the limit"})
			return false
		}
		if w.view.Exhausted() {
			w.fail(snapshot.ErrTooMuchWork)
			return false
		}
		here := scopes[len(scopes)-1]
		switch node := node.(type) {
		case *syntax.Assign:
			w.assign(node, here)
			here.exported = false
		case *syntax.DeclClause:
			here.exported = w.declaration(node, here)
		case *syntax.WordIter:
			w.loop(node, here)
		case *syntax.FuncDecl:
			w.define(node, here)
			here.branch, here.repeats = true, true
		case *syntax.WhileClause:
			here.branch, here.repeats = true, true
		case *syntax.ForClause:
			here.repeats = true
		case *syntax.IfClause, *syntax.CaseClause:
			here.branch = true
		case *syntax.ParamExp:
			if node.Exp != nil && node.Exp.Op == syntax.OtherParamOps && node.Exp.Word.Lit() == "P" {
				w.computed(here, computesCommand)
			}
		case *syntax.CmdSubst:
			if here.captured = true; !w.guesses && printsFolder(node.Stmts) {
				// Its cd does not outlast it, so only the words count.
				for _, stmt := range []*syntax.Stmt{node.Stmts[0].Cmd.(*syntax.BinaryCmd).X, node.Stmts[0].Cmd.(*syntax.BinaryCmd).Y} {
					for _, redirect := range stmt.Redirs {
						w.walk(redirect, here)
					}
					w.walk(stmt.Cmd, here)
				}
				return false
			}
		case *syntax.BinaryCmd:
			isPipe := node.Op == syntax.Pipe || node.Op == syntax.PipeAll
			here.feeds = here.feeds || isPipe && w.runsInput(node.Y, here)
			here.captured = here.captured || isPipe && !wordlist.In(commandName(node.Y), "head tail cat")
			here.branch = true
		case *syntax.Stmt:
			if !here.inline {
				here.line = int(node.Pos().Line())
			}
			here.captured = here.captured || slices.ContainsFunc(node.Redirs, redirectsOutput)
			w.statement(node, here)
		case *syntax.CallExpr:
			here.feeds = here.feeds || w.runsArguments(node, here)
			for _, word := range commandWords(node) {
				w.feed(asCommand, word)
			}
		}
		scopes = append(scopes, here)
		return true
	})
}

func (w *walker) statement(stmt *syntax.Stmt, at scope) {
	w.command(stmt, at)
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(w.others) == 0 || len(call.Args) == 0 || !at.feeds && wordlist.In(call.Args[0].Lit(), "echo printf test [") {
		return
	}
	var parts []syntax.WordPart
	for _, word := range call.Args {
		parts = append(parts, word.Parts...)
	}
	for _, redirect := range stmt.Redirs {
		parts = append(parts, redirect.Word.Parts...)
	}
	w.withOtherValues(parts, func() { w.command(stmt, at) })
}

func (w *walker) command(stmt *syntax.Stmt, at scope) {
	argv, from := w.tracedWords(stmt, at)
	lang := inputLanguage(argv)
	if len(argv) == 0 {
		// An empty word may be a variable that another line fills.
		w.rely(from, at)
	} else {
		here := at
		here.exported = true
		for _, assign := range stmt.Cmd.(*syntax.CallExpr).Assigns {
			w.assign(assign, here)
		}
		// Whatever a plainly harmless program is given is data.
		p := programOf(argv[0], argv[1:])
		if p.role != harmless || p.unless != nil || wordlist.In(argv[0], "cd pushd eval trap") || commandName(stmt) != argv[0] {
			w.rely(from, at)
		}
		here.exported, here.hasInput = false, lang != "" && slices.ContainsFunc(stmt.Redirs, redirectsInput)
		w.provePatterns(stmt.Cmd.(*syntax.CallExpr), argv, at)
		w.call(argv, here)
	}
	for _, redirect := range stmt.Redirs {
		w.redirect(redirect, lang, at)
	}
	w.proof.used = w.proof.used[:0]
}

// provePatterns opens the result where a pattern such as *.txt could match a file that is named like an option, and
// an option could make the program run something.
func (w *walker) provePatterns(call *syntax.CallExpr, argv []string, at scope) {
	// The program is the first word, or stands behind wrappers.
	i := slices.IndexFunc(argv, func(arg string) bool { return programOf(programName(arg), nil).role == harmless })
	if i < 0 || w.guesses {
		return
	}
	unless := programOf(programName(argv[i]), nil).unless
	if unless == nil || unless(argv[i+1:]) {
		return
	}
	isPattern := func(word *syntax.Word) bool {
		first, isPlain := word.Parts[0].(*syntax.Lit)
		return isPlain && strings.IndexAny(first.Value, "*?[") == 0
	}
	if !slices.ContainsFunc(call.Args, isPattern) {
		return
	}
	matched := slices.Clone(argv[i+1:])
	for n, arg := range matched {
		if strings.IndexAny(arg, "*?[") == 0 {
			matched[n] = unknown
		}
	}
	if unless(matched) {
		w.open(at, "gives %s files whose names it may take for options", argv[i])
	}
}

// redirect follows a file or a text that a command in some language runs as its input, and records what is written.
func (w *walker) redirect(redirect *syntax.Redirect, lang language, at scope) {
	word := redirect.Word
	if redirect.Hdoc != nil {
		word = redirect.Hdoc
	}
	isInput := redirect.Op == syntax.RdrIn
	if isUsed := isInput && (at.feeds || w.isHook); lang == "" && !isUsed && !redirectsOutput(redirect) {
		return
	}
	text, from := w.trace(word, at)
	switch {
	case redirectsOutput(redirect):
		w.wrote([]string{text}, at)
	case isInput && (lang != "" || at.feeds):
		w.rely(from, at)
		if w.run(text, lang, at); lang != shell {
			w.computed(at, "gives %s to an interpreter as input", text)
		}
	case isInput && !w.released:
		w.prints([]string{text}, "", at)
	case redirect.Op == syntax.WordHdoc || redirect.Hdoc != nil:
		// Nothing is expanded in a here-document whose delimiter is quoted.
		if delimiter := redirect.Word.Lit(); redirect.Hdoc != nil && !w.guesses && (delimiter == "" || strings.Contains(delimiter, `\`)) {
			text = redirect.Hdoc.Lit()
		} else if strings.Contains(text, `\`) {
			w.computed(at, "runs code that it puts together")
		}
		w.rely(from, at)
		at.inline = true
		w.source(text, lang, at)
	}
}

func redirectsInput(r *syntax.Redirect) bool {
	return r.N == nil && (r.Op == syntax.RdrIn || r.Op == syntax.WordHdoc || r.Hdoc != nil)
}

func redirectsOutput(r *syntax.Redirect) bool {
	isOfErrors := r.N != nil && r.N.Value == "2" && r.Word.Lit() == "/dev/null"
	return !isOfErrors && (r.Op == syntax.RdrOut || r.Op == syntax.AppOut || r.Op == syntax.RdrAll || r.Op == syntax.AppAll || r.Op == syntax.RdrClob)
}

// define records a function, whose body is walked where it stands.
func (w *walker) define(function *syntax.FuncDecl, at scope) {
	if function.Name == nil {
		return
	}
	name, script := function.Name.Value, at.script
	if w.sourced {
		script = everyScript
	}
	// The words that these print are taken for paths.
	if wordlist.In(name, "cd pwd dirname realpath readlink git echo") {
		w.computed(at, "gives %s another meaning", name)
	}
	// Where the definition is not reached, the name still means a program.
	if at.branch {
		return
	}
	if w.proof.functions == nil {
		w.proof.functions = map[string][]string{}
	}
	w.proof.functions[name] = append(w.proof.functions[name], script)
}

// commandWords returns the words that choose what a command runs: its program, its script or its inline code.
func commandWords(call *syntax.CallExpr) []*syntax.Word {
	for i, word := range call.Args {
		name := word.Lit()
		isOption := name != "" && (name[0] == '-' || name[0] >= '0' && name[0] <= '9')
		if !isOption && !isWrapper(name) && interpreterOf(name) == "" && call.Args[0].Lit() != "eval" {
			return call.Args[:i+1]
		}
	}
	return call.Args
}

// words returns a simple command's arguments.
func (w *walker) words(stmt *syntax.Stmt, at scope) []string {
	argv, _ := w.tracedWords(stmt, at)
	return argv
}

// tracedWords is words that also returns the variables which the known ones rest on.
func (w *walker) tracedWords(stmt *syntax.Stmt, at scope) (argv, from []string) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil, nil
	}
	for _, word := range call.Args {
		text, names := w.trace(word, at)
		if !hasUnknown(text) {
			from = append(from, names...)
		}
		if _, isBare := word.Parts[0].(*syntax.ParamExp); isBare && len(word.Parts) == 1 && !filepath.IsAbs(text) {
			argv = append(argv, strings.Fields(text)...)
		} else {
			argv = append(argv, text)
		}
	}
	return argv, from
}

// runsInput reports whether a command runs what is piped into it.
func (w *walker) runsInput(stmt *syntax.Stmt, at scope) bool {
	return inputLanguage(w.words(stmt, at)) != ""
}

// runsArguments reports whether a command runs the output of a substitution, as `eval "$(cat x)"` does.
func (w *walker) runsArguments(call *syntax.CallExpr, at scope) bool {
	if len(call.Args) == 0 {
		return false
	}
	program := w.expand(call.Args[0], at)
	if program == unknown || program == "eval" {
		return true
	}
	isLast := len(call.Args) <= 3 && w.expand(call.Args[len(call.Args)-1], at) == unknown
	return isLast && interpreterOf(program) != "" && (len(call.Args) < 3 || strings.HasPrefix(w.expand(call.Args[1], at), "-"))
}
