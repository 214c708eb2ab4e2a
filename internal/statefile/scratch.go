package statefile

import (
	"cmp"
	"os"
)

// Scratch makes a private folder in parent, or in the system's temporary folder if that is empty. The folder lasts
// until remove is called. If this process is killed first, the next call with that parent removes it.
func Scratch(parent, purpose string) (dir string, remove func(), err error) {
	parent = cmp.Or(parent, os.TempDir())
	sweepScratch(parent)
	for {
		if dir, err = os.MkdirTemp(parent, scratchPrefix+purpose+"-"); err != nil {
			return "", nil, err
		}
		// Another process may sweep it before it is held.
		if release, held := holdScratch(dir); held {
			return dir, func() {
				_ = os.RemoveAll(dir) // what a program made unremovable is left to the system
				release()
			}, nil
		}
	}
}

// scratchPrefix differs from the names that earlier releases gave folders which they did not hold.
const scratchPrefix = "trust-scratch-"
