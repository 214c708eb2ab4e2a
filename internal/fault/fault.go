// Package fault gives errors the stable code that --json prints and that picks the exit status.
package fault

import (
	"errors"
	"fmt"
)

// Code is the class of an error. The values are part of the JSON output, so none is ever renamed.
type Code string

// The codes. Changed exits 1, Denied and Verification exit 3, and the rest exit 2.
const (
	Usage        Code = "usage"
	Workspace    Code = "workspace"
	Settings     Code = "settings"
	UserConfig   Code = "user-config"
	State        Code = "state"
	Changed      Code = "changed"
	Unpinned     Code = "unpinned"
	Denied       Code = "denied"
	Verification Code = "verification"
	Internal     Code = "internal"
	Other        Code = "error"
)

type coded struct {
	error
	code Code
}

func (c coded) Unwrap() error { return c.error }

// Is lets errors.Is find a code, which the public packages export as sentinel errors.
func (c coded) Is(target error) bool { return target == c.code }

func (c Code) Error() string { return string(c) }

// New is fmt.Errorf with a code.
func New(code Code, format string, args ...any) error {
	return coded{fmt.Errorf(format, args...), code}
}

// ExitCode returns the exit status that err calls for.
func ExitCode(err error) int {
	switch CodeOf(err) {
	case Changed:
		return 1
	case Denied, Verification:
		return 3
	}
	return 2
}

// CodeOf returns the outermost code in err's chain, or Other.
func CodeOf(err error) Code {
	if c, ok := errors.AsType[coded](err); ok {
		return c.code
	}
	return Other
}
