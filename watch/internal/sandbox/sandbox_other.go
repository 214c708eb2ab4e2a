//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"errors"
	"os/exec"
)

var errUnsupported = errors.New("confinement needs Linux on amd64 or arm64")

// Support says what this machine confines with, or why it cannot.
func Support() (string, error) { return "", errUnsupported }

// SystemPaths are what every confined program may read.
func SystemPaths() []string { return nil }

// Confine refuses, since this system has no back end.
func Confine(*exec.Cmd, Policy) (release func(), err error) { return nil, errUnsupported }
