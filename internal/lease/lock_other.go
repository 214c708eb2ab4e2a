//go:build !unix

package lease

import "os"

// Hooks are not installed on these systems, so no lease is ever honoured.

func lock(*os.File) error { return nil }

func isLocked(*os.File) bool { return false }
