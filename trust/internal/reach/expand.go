package reach

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// expand returns a word's text, with unknown in place of each part that cannot be worked out.
func (w *walker) expand(word *syntax.Word, at scope) string {
	if word == nil || !w.enter() {
		return unknown
	}
	defer w.leave()
	return w.expandParts(word.Parts, at, false)
}

func (w *walker) expandParts(parts []syntax.WordPart, at scope, quoted bool) string {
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
			text.WriteString(w.expandParts(part.Parts, at, true))
		case *syntax.ParamExp:
			if value := w.parameter(part, at); text.Len()+len(value) < maxExpansion {
				text.WriteString(value)
			} else {
				text.WriteString(unknown)
			}
		case *syntax.CmdSubst:
			text.WriteString(w.output(part.Stmts, at))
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

func (w *walker) parameter(param *syntax.ParamExp, at scope) string {
	if param.Param == nil || param.Length || param.Excl || param.Slice != nil || param.Repl != nil {
		return unknown
	}
	value, known := w.lookup(param.Param.Value, at)
	if param.Index != nil && param.Param.Value != "BASH_SOURCE" || param.Exp != nil && value == "" {
		w.guessing()
	}
	if param.Exp == nil {
		return value
	}
	switch param.Exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if !known || value == unknown {
			w.guessing()
			return w.expand(param.Exp.Word, at)
		}
		return value
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return value
	case syntax.RemSmallSuffix:
		if known && w.expand(param.Exp.Word, at) == "/*" {
			return filepath.Dir(value)
		}
	}
	return unknown
}

// output works out what a command substitution prints, for the idioms by which scripts find themselves.
func (w *walker) output(stmts []*syntax.Stmt, at scope) string {
	if len(stmts) == 0 || !w.enter() {
		return unknown
	}
	defer w.leave()
	if binary, ok := stmts[0].Cmd.(*syntax.BinaryCmd); ok && binary.Op != syntax.Pipe {
		if binary.Op != syntax.OrStmt && !printsFolder(stmts) || binary.Op == syntax.OrStmt && commandName(binary.X) != "git" {
			w.guessing()
		}
		return w.output([]*syntax.Stmt{binary.X}, at)
	}
	argv, from := w.tracedWords(stmts[0], at)
	if len(argv) == 0 {
		return unknown
	}
	w.proof.used = append(w.proof.used, from...)
	operands := slices.DeleteFunc(slices.Clone(argv[1:]), func(arg string) bool { return wordlist.In(arg, "-- -f -P") })
	dependsOnFolder := argv[0] == "pwd" || wordlist.In(argv[0], "cd realpath readlink") && !filepath.IsAbs(argv[len(argv)-1])
	if len(stmts) > 1 || len(operands) > 1 && !slices.Equal(argv, []string{"git", "rev-parse", "--show-toplevel"}) ||
		dependsOnFolder && (len(w.dirs) > 1 || w.roams || at.repeats) || argv[0] == "readlink" && !slices.Contains(argv, "-f") {
		w.guessing()
	}
	switch last := argv[len(argv)-1]; {
	case argv[0] == "git" && last == "--show-toplevel":
		return w.view.Root
	case argv[0] == "pwd":
		return w.dir()
	case strings.Contains(last, unknown) || len(argv) < 2:
		return unknown
	case argv[0] == "dirname":
		return filepath.Dir(last)
	case argv[0] == "cd" || argv[0] == "realpath" || argv[0] == "readlink":
		return w.absolute(last)
	case argv[0] == "echo" && len(argv) == 2:
		return last
	}
	return unknown
}

// trace is expand that also returns the variables which the text rests on, and guessed if it is a guess.
func (w *walker) trace(word *syntax.Word, at scope) (text string, from []string) {
	before := len(w.proof.used)
	text = w.expand(word, at)
	from = slices.Clone(w.proof.used[before:])
	w.proof.used = w.proof.used[:before]
	return text, from
}

// guessing marks the expansion under way as a guess.
func (w *walker) guessing() { w.proof.used = append(w.proof.used, guessed) }

// printsFolder reports whether a statement is `cd FOLDER && pwd`, which leaves the working folder as it is.
func printsFolder(stmts []*syntax.Stmt) bool {
	if len(stmts) != 1 {
		return false
	}
	binary, ok := stmts[0].Cmd.(*syntax.BinaryCmd)
	return ok && binary.Op == syntax.AndStmt && commandName(binary.X) == "cd" && commandName(binary.Y) == "pwd"
}

func commandName(stmt *syntax.Stmt) string {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return call.Args[0].Lit()
	}
	return ""
}
