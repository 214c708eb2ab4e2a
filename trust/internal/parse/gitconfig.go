package parse

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/statefile"
)

// GitVariable is one assignment in a git config file.
type GitVariable struct {
	// Name is section.name or section.subsection.name, in lower case but for the subsection.
	Name, Value string
	// Bare is true for a name with no equals sign, which git takes as true.
	Bare bool
	Line int
}

// GitConfig reads the format of git-config(1), in the file's order. Includes are variables like any other.
// It fails where git does, and also on a NUL byte, at which git would cut a name or a value short.
func GitConfig(data []byte) ([]GitVariable, error) {
	// A repository with many branches has a long config, but nothing near this.
	const maxBytes, maxName = 2 * MaxBytes, 8 << 10
	if len(data) > maxBytes {
		return nil, &Error{Cause: "larger than the limit of " + statefile.Size(maxBytes), Limit: true}
	}
	if i := bytes.IndexByte(data, 0); i >= 0 {
		return nil, &Error{Line: indexLines(data).at(i), Cause: "holds a NUL byte"}
	}
	r := &gitReader{rest: decode.TrimBOM(data), line: 1}
	var variables []GitVariable
	section := ""
	for !r.ended {
		line := r.line
		switch c := r.next(); {
		case isGitSpace(c):
		case c == '#' || c == ';':
			r.skipLine()
		case c == '[':
			name, ok := r.section()
			if !ok {
				return nil, &Error{Line: line, Cause: "has a section header that git cannot read"}
			}
			if section = name + "."; len(name) > maxName {
				return nil, &Error{Line: line, Cause: fmt.Sprintf("has a section name longer than the limit of %d bytes", maxName), Limit: true}
			}
		case len(variables) >= MaxValues:
			return nil, decode.TooMany(line, MaxValues)
		default:
			variable, ok := r.variable(c)
			if !ok {
				return nil, &Error{Line: line, Cause: "has a line that git cannot read"}
			}
			variable.Name, variable.Line = section+variable.Name, line
			variables = append(variables, variable)
		}
	}
	return variables, nil
}

type gitReader struct {
	rest  []byte
	line  int
	ended bool
}

// next returns one byte. CRLF and the end of the file both read as a line feed.
func (r *gitReader) next() byte {
	if len(r.rest) == 0 {
		r.ended = true
		return '\n'
	}
	if bytes.HasPrefix(r.rest, []byte("\r\n")) {
		r.rest = r.rest[1:]
	}
	c := r.rest[0]
	if r.rest = r.rest[1:]; c == '\n' {
		r.line++
	}
	return c
}

func (r *gitReader) skipLine() {
	for r.next() != '\n' {
	}
}

func isGitSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

func isGitLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func isGitNameByte(c byte) bool { return isGitLetter(c) || c >= '0' && c <= '9' || c == '-' }

// section reads what follows a [.
func (r *gitReader) section() (string, bool) {
	var name []byte
	c := r.next()
	for ; isGitNameByte(c) || c == '.'; c = r.next() {
		name = append(name, c)
	}
	name = bytes.ToLower(name)
	if !isGitSpace(c) {
		return string(name), c == ']' && len(name) > 0
	}
	for isGitSpace(c) && c != '\n' {
		c = r.next()
	}
	if c != '"' {
		return "", false
	}
	name = append(name, '.')
	for c = r.next(); c != '"'; c = r.next() {
		if c == '\\' {
			c = r.next()
		}
		if c == '\n' {
			return "", false
		}
		name = append(name, c)
	}
	return string(name), r.next() == ']'
}

func (r *gitReader) variable(c byte) (GitVariable, bool) {
	if !isGitLetter(c) {
		return GitVariable{}, false
	}
	var name []byte
	for ; isGitNameByte(c); c = r.next() {
		name = append(name, c)
	}
	for c == ' ' || c == '\t' {
		c = r.next()
	}
	variable, ok := GitVariable{Name: string(bytes.ToLower(name)), Bare: c == '\n'}, c == '\n'
	if c == '=' {
		variable.Value, ok = r.value()
	}
	return variable, ok
}

// value keeps white space between words as it is. Before 2.45, git turned each such byte into a space.
func (r *gitReader) value() (string, bool) {
	var value, spaces []byte
	for quoted := false; ; {
		c := r.next()
		switch {
		case c == '\n':
			return string(value), !quoted
		case !quoted && (c == '#' || c == ';'):
			r.skipLine()
			return string(value), true
		case !quoted && isGitSpace(c):
			if len(value) > 0 {
				spaces = append(spaces, c)
			}
			continue
		}
		value, spaces = append(value, spaces...), spaces[:0]
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			if c = r.next(); c == '\n' {
				continue
			}
			i := strings.IndexByte(`tbn\"`, c)
			if i < 0 {
				return "", false
			}
			value = append(value, "\t\b\n\\\""[i])
		default:
			value = append(value, c)
		}
	}
}
