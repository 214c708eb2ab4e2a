//go:build !linux && !darwin

package watch

const (
	maxDescriptors = 4000
	watchesInodes  = false
	raiseLimit     = "raise the limit on open files"
)

func remoteKind(string) string { return "" }
