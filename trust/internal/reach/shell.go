package reach

import (
	"path/filepath"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// shell follows every command in a piece of shell code, whether or not it would be reached.
func (f *Follower) shell(source string, at scope) {
	if !f.spend(snapshot.CostSyntaxByte, 4*len(source)) {
		return
	}
	file, err := f.work.parseShell(source)
	if err == nil {
		f.walk(file, at)
		return
	}
	if parse.AsError(err).Limit {
		f.fail(err)
		return
	}
	// A shell runs the lines before a syntax error, and this may be another shell's language.
	f.gap(at, "is not Bash syntax, so the files that it names are a guess")
	for line := range strings.Lines(source) {
		if !f.spend(snapshot.CostReference, 4) {
			return
		}
		if file, err := parse.Shell(line); err == nil {
			f.walk(file, at)
			continue
		}
		for _, word := range splitWords(line) {
			f.argument(f.substitute(word), at)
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

func (f *Follower) describe(at scope) string {
	if at.script == "" {
		return "the command"
	}
	return f.view.Name(at.script)
}

func (f *Follower) walk(root syntax.Node, at scope) {
	const maxTreeDepth = 2000
	// scopes holds that of each node that is being visited.
	scopes := []scope{at}
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			scopes = scopes[:len(scopes)-1]
			return true
		}
		if len(scopes) > maxTreeDepth {
			f.fail(&parse.Error{Cause: f.describe(at) + " is nested past the limit"})
			return false
		}
		if f.view.Exhausted() {
			f.fail(snapshot.ErrTooMuchWork)
			return false
		}
		here := scopes[len(scopes)-1]
		switch node := node.(type) {
		case *syntax.Assign:
			f.assign(node, here)
		case *syntax.WordIter:
			f.set(node.Name.Value, unknown, false)
			for i, item := range node.Items {
				value := f.expand(item, here)
				// A glob may pick sources as data. As a kept value it is followed wherever the loop uses it.
				if !strings.Contains(value, "*") || len(node.Items) > maxOthers {
					f.argument(value, here)
				}
				f.set(node.Name.Value, value, i > 0)
			}
		case *syntax.IfClause, *syntax.CaseClause, *syntax.WhileClause, *syntax.FuncDecl:
			here.branch = true
		case *syntax.BinaryCmd:
			isPipe := node.Op == syntax.Pipe || node.Op == syntax.PipeAll
			here.feeds = here.feeds || isPipe && f.runsInput(node.Y, here)
			here.branch = true
		case *syntax.Stmt:
			f.statement(node, here)
		case *syntax.CallExpr:
			here.feeds = here.feeds || f.runsArguments(node, here)
			for _, word := range commandWords(node) {
				f.feed(asCommand, word)
			}
		}
		scopes = append(scopes, here)
		return true
	})
}

func (f *Follower) statement(stmt *syntax.Stmt, at scope) {
	f.command(stmt, at)
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(f.others) == 0 || len(call.Args) == 0 || !at.feeds && oneOf(call.Args[0].Lit(), "echo printf test [") {
		return
	}
	var parts []syntax.WordPart
	for _, word := range call.Args {
		parts = append(parts, word.Parts...)
	}
	for _, redirect := range stmt.Redirs {
		parts = append(parts, redirect.Word.Parts...)
	}
	f.withOtherValues(parts, func() { f.command(stmt, at) })
}

func (f *Follower) command(stmt *syntax.Stmt, at scope) {
	argv := f.words(stmt, at)
	if len(argv) > 0 {
		if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
			for _, assign := range call.Assigns {
				f.assign(assign, at)
			}
		}
		f.call(argv, at)
	}
	lang := inputLanguage(argv)
	for _, redirect := range stmt.Redirs {
		switch {
		case redirect.Op == syntax.RdrIn && (lang != "" || at.feeds):
			f.run(f.expand(redirect.Word, at), lang, at)
		case redirect.Op == syntax.WordHdoc && lang != "":
			f.source(f.expand(redirect.Word, at), lang, at)
		case redirect.Hdoc != nil && lang != "":
			f.source(f.expand(redirect.Hdoc, at), lang, at)
		}
	}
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
func (f *Follower) words(stmt *syntax.Stmt, at scope) []string {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	var argv []string
	for _, word := range call.Args {
		text := f.expand(word, at)
		if _, isBare := word.Parts[0].(*syntax.ParamExp); isBare && len(word.Parts) == 1 && !filepath.IsAbs(text) {
			argv = append(argv, strings.Fields(text)...)
		} else {
			argv = append(argv, text)
		}
	}
	return argv
}

// runsInput reports whether a command runs what is piped into it.
func (f *Follower) runsInput(stmt *syntax.Stmt, at scope) bool {
	return inputLanguage(f.words(stmt, at)) != ""
}

// runsArguments reports whether a command runs the output of a substitution, as `eval "$(cat x)"` does.
func (f *Follower) runsArguments(call *syntax.CallExpr, at scope) bool {
	if len(call.Args) == 0 {
		return false
	}
	program := f.expand(call.Args[0], at)
	if program == unknown || program == "eval" {
		return true
	}
	isLast := len(call.Args) <= 3 && f.expand(call.Args[len(call.Args)-1], at) == unknown
	return isLast && interpreterOf(program) != "" && (len(call.Args) < 3 || strings.HasPrefix(f.expand(call.Args[1], at), "-"))
}

// expand returns a word's text, with unknown in place of each part that cannot be worked out.
func (f *Follower) expand(word *syntax.Word, at scope) string {
	if word == nil || !f.enter() {
		return unknown
	}
	defer f.leave()
	return f.expandParts(word.Parts, at, false)
}

func (f *Follower) expandParts(parts []syntax.WordPart, at scope, quoted bool) string {
	const maxExpansion = 64 << 10
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(unescape(part.Value, quoted))
		case *syntax.SglQuoted:
			if part.Dollar {
				text.WriteString(withoutEscapes(part.Value))
			} else {
				text.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			text.WriteString(f.expandParts(part.Parts, at, true))
		case *syntax.ParamExp:
			if value := f.parameter(part, at); text.Len()+len(value) < maxExpansion {
				text.WriteString(value)
			} else {
				text.WriteString(unknown)
			}
		case *syntax.CmdSubst:
			text.WriteString(f.output(part.Stmts, at))
		default:
			text.WriteString(unknown)
		}
	}
	return text.String()
}

// withoutEscapes reads the text of $'...', whose escapes are Go's but for a few rare ones.
func withoutEscapes(quoted string) string {
	var text strings.Builder
	for quoted != "" {
		r, _, rest, err := strconv.UnquoteChar(quoted, '\'')
		if err != nil {
			return text.String() + unknown
		}
		text.WriteRune(r)
		quoted = rest
	}
	return text.String()
}

// unescape drops the backslashes that quote punctuation. Others stay, as they may separate a Windows path.
func unescape(text string, quoted bool) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	special := "\\\"$`"
	if !quoted {
		special += " '()[]{}<>&;|*?#!~./-"
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(special, text[i+1]) >= 0 {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func (f *Follower) parameter(param *syntax.ParamExp, at scope) string {
	if param.Param == nil || param.Length || param.Excl || param.Slice != nil || param.Repl != nil {
		return unknown
	}
	value, known := f.lookup(param.Param.Value, at)
	if param.Exp == nil {
		return value
	}
	switch param.Exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if !known || value == unknown {
			return f.expand(param.Exp.Word, at)
		}
		return value
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return value
	case syntax.RemSmallSuffix:
		if known && f.expand(param.Exp.Word, at) == "/*" {
			return filepath.Dir(value)
		}
	}
	return unknown
}

// output works out what a command substitution prints, for the idioms by which scripts find themselves.
func (f *Follower) output(stmts []*syntax.Stmt, at scope) string {
	if len(stmts) == 0 || !f.enter() {
		return unknown
	}
	defer f.leave()
	if binary, ok := stmts[0].Cmd.(*syntax.BinaryCmd); ok && binary.Op != syntax.Pipe {
		return f.output([]*syntax.Stmt{binary.X}, at)
	}
	argv := f.words(stmts[0], at)
	if len(argv) == 0 {
		return unknown
	}
	switch last := argv[len(argv)-1]; {
	case argv[0] == "git" && last == "--show-toplevel":
		return f.view.Root
	case argv[0] == "pwd":
		return f.dir()
	case strings.Contains(last, unknown) || len(argv) < 2:
		return unknown
	case argv[0] == "dirname":
		return filepath.Dir(last)
	case argv[0] == "cd" || argv[0] == "realpath" || argv[0] == "readlink":
		return f.absolute(last)
	case argv[0] == "echo" && len(argv) == 2:
		return last
	}
	return unknown
}

// enter bounds the nesting of code within code. Each true result needs a leave.
func (f *Follower) enter() bool {
	if f.nesting >= maxNesting {
		f.fail(&parse.Error{Cause: "commands are nested past the limit of 64 levels"})
		return false
	}
	if !f.step() {
		return false
	}
	f.nesting++
	return true
}

func (f *Follower) leave() { f.nesting-- }
