package repeat

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Build tells the running program from any other, since another may decide otherwise. It is "" if it cannot.
func Build() string {
	var stat unix.Stat_t
	if unix.Stat("/proc/self/exe", &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
}
