// Package isolation tells whether this process runs under `trust run --seal`, or confined.
package isolation

import (
	"bytes"
	"os"
	"runtime"

	"github.com/trustgate/trustgate/internal/fault"
)

// InitCommand is the hidden subcommand that is the first process inside a seal.
const InitCommand = "run-sealed"

// A confined process that passes SandboxQuestion to prctl gets the error SandboxAnswer from its filter. The
// kernel knows neither number, and the process cannot take the filter off.
const (
	SandboxQuestion = 0x54525354
	SandboxAnswer   = 1954
)

// Refuse returns an error inside a seal or a sandbox, whatever the environment says about the user's folders.
// It is the mounts and the sandbox's rules that protect the real ones; this gives the reason, and covers a stand-in home.
func Refuse() error {
	if runtime.GOOS != "linux" {
		return nil
	}
	if confined() {
		return fault.New(fault.State, "approvals cannot be changed by a confined server or hook; use a terminal")
	}
	if command, _ := os.ReadFile("/proc/1/cmdline"); !bytes.Contains(command, []byte("\x00"+InitCommand+"\x00")) {
		return nil
	}
	return fault.New(fault.State, "approvals cannot be changed from inside `trust run --seal`; use another terminal")
}
