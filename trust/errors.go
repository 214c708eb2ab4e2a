package trust

import "github.com/trustgate/trustgate/internal/fault"

// The errors to branch on, with [errors.Is]. Calls in every package of this module return them, wrapped in
// a message for the user. Each has the name that `--json` prints as the error's code. No error allows.
var (
	// ErrUsage means that an argument is wrong.
	ErrUsage error = fault.Usage
	// ErrWorkspace means that the workspace cannot be found or read.
	ErrWorkspace error = fault.Workspace
	// ErrSettings means that the user's folders, or the gate's settings in them, cannot be used.
	ErrSettings error = fault.Settings
	// ErrUserConfig means that the user's own config for an agent cannot be read.
	ErrUserConfig error = fault.UserConfig
	// ErrState means that receipts or other stored state cannot be read or written.
	ErrState error = fault.State
	// ErrChanged means that the workspace is not what was reviewed. Check it again.
	ErrChanged error = fault.Changed
	// ErrUnpinned means that a package launch has no pin. Pin it, or set Approval.AllowUnpinned.
	ErrUnpinned error = fault.Unpinned
	// ErrDenied means that an allowlist forbids it, or that it is known malware. No approval helps.
	ErrDenied error = fault.Denied
	// ErrVerification means that a hash or a signature is wrong.
	ErrVerification error = fault.Verification
)
