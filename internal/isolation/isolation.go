// Package isolation tells whether this process runs under `trust run --seal`.
package isolation

import (
	"bytes"
	"os"
	"runtime"

	"github.com/trustgate/trustgate/internal/fault"
)

// InitCommand is the hidden subcommand that is the first process inside a seal.
const InitCommand = "run-sealed"

// Refuse returns an error inside a seal, whatever the environment says about the user's folders.
// It is the read-only mounts that protect the real ones; this gives the reason, and covers a stand-in home.
func Refuse() error {
	if runtime.GOOS != "linux" {
		return nil
	}
	if command, _ := os.ReadFile("/proc/1/cmdline"); !bytes.Contains(command, []byte("\x00"+InitCommand+"\x00")) {
		return nil
	}
	return fault.New(fault.State, "approvals cannot be changed from inside `trust run --seal`; use another terminal")
}
