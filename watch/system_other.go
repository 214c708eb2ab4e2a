//go:build !linux && !darwin

package watch

import "runtime"

const (
	maxDescriptors = 4000
	watchesInodes  = false
	opensEntries   = runtime.GOOS != "windows"
	raiseLimit     = "raise the limit on open files"
)

func remoteKind(string) string { return "" }
