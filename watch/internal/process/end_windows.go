package process

import (
	"os"
	"time"
)

// EndTree kills a child. Windows keeps no record of its descendants.
func EndTree(pid int, _ time.Duration) {
	if child, err := os.FindProcess(pid); err == nil {
		_ = child.Kill()
	}
}
