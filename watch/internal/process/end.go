//go:build linux || darwin

package process

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// EndTree ends a child and its descendants within the grace period: it asks first, and then kills what is left.
func EndTree(pid int, grace time.Duration) {
	// Members are remembered, since one whose parent has gone is nobody's descendant.
	known := []int{pid}
	signal := func(s unix.Signal) (alive bool) {
		all := processes()
		for i := 0; i < len(known); i++ {
			for _, p := range all {
				if p.parent == known[i] && !slices.Contains(known, p.pid) {
					known = append(known, p.pid)
				}
			}
		}
		known = slices.DeleteFunc(known, func(pid int) bool {
			return !slices.ContainsFunc(all, func(p member) bool { return p.pid == pid })
		})
		for _, pid := range known {
			_ = unix.Kill(pid, s)
		}
		return len(known) > 0
	}
	deadline := time.Now().Add(grace)
	for alive := signal(unix.SIGTERM); alive && time.Now().Before(deadline); alive = signal(0) {
		time.Sleep(grace / 10)
	}
	signal(unix.SIGKILL)
}
