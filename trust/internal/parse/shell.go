package parse

import (
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// MaxShellBytes bounds one script or command line.
const MaxShellBytes = 512 << 10

var errShellTooDeep = &Error{Cause: "shell code is nested past the limit", Limit: true}

// Shell parses a script or command line as Bash.
func Shell(source string) (*syntax.File, error) {
	if len(source) > MaxShellBytes {
		return nil, &Error{Cause: "shell code is larger than the limit of 512 KiB", Limit: true}
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(shallowReader{strings.NewReader(source)}, "")
	if parseErr, ok := errors.AsType[syntax.ParseError](err); ok {
		return nil, &Error{Line: int(parseErr.Pos.Line()), Cause: "invalid shell syntax: " + parseErr.Text}
	}
	return file, err
}

// shallowReader stops the recursive parser, which has no depth limit, by refusing it more input
// once its stack is deep.
type shallowReader struct{ *strings.Reader }

func (r shallowReader) Read(buffer []byte) (int, error) {
	const maxFrames, tooShortToNest = 4000, 200
	var frame [1]uintptr
	if r.Size() > tooShortToNest && runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, errShellTooDeep
	}
	return r.Reader.Read(buffer)
}
