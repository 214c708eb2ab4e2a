package trust

import (
	"time"

	"github.com/trustgate/trustgate/verify/allowlist"
)

// Decision is the gate's answer. Only Allow lets an agent load the workspace; the zero value refuses.
type Decision string

// The decisions. Treat any other value as a refusal.
const (
	Allow  Decision = "allow"
	Review Decision = "review"
	Deny   Decision = "deny"
)

// Kind says what an item can do.
type Kind string

// The kinds, worst first.
const (
	KindCode         Kind = "code"
	KindPermission   Kind = "permission"
	KindRedirect     Kind = "redirect"
	KindUnknown      Kind = "unknown"
	KindInstructions Kind = "instructions"
	KindInert        Kind = "inert"
)

// Effect compares an item with the reference. Tighter and Same are proofs; all else is Looser.
type Effect string

// The effects.
const (
	Tighter Effect = "tighter"
	Same    Effect = "same"
	Looser  Effect = "looser"
)

// Status says where an item stands. Only StatusFree and StatusApproved need no attention.
type Status string

// The statuses.
const (
	StatusFree     Status = "free"
	StatusApproved Status = "approved"
	StatusNew      Status = "new"
	StatusChanged  Status = "changed"
	StatusRemoved  Status = "removed"
	StatusDeclined Status = "declined"
	StatusDenied   Status = "denied"
)

// Reach says whether an item's digest takes in all the project's code that the item can run.
type Reach string

// ReachCovered is a proof: every program is a followed file, a package that is given no project code, or one that
// loads nothing from the workspace. ReachOpen is all else: the item runs this project's code, whatever it becomes.
const (
	ReachCovered Reach = "covered"
	ReachOpen    Reach = "open"
)

// Report is a decision with its reasons. Its JSON form is what `trust check --json` prints.
//
// Its strings come from the repository. Secrets are already replaced by fingerprints, but control
// characters are not escaped.
type Report struct {
	Schema   int      `json:"schema"`
	Decision Decision `json:"decision"`
	// Root is the workspace's canonical path, and Start the start folder relative to it.
	Root  string `json:"root"`
	Start string `json:"start"`
	// User is true for a decision on the user's own extensions. Root is then the folder of [UserScope], and a path
	// starts with ~ for the home folder, and has * in place of a plugin's version.
	User bool `json:"user,omitempty"`
	// Digest covers everything that the chosen agents would load.
	Digest string   `json:"digest"`
	Agents []string `json:"agents"`
	// Next is the command to run next. It is empty on Allow.
	Next  []string `json:"next"`
	Files []File   `json:"files"`
	// Items are sorted worst first.
	Items []Item `json:"items"`
	// Notices are facts that the user should see and that do not change the decision.
	Notices []string `json:"notices,omitempty"`
	// Approved is when the state that the items were judged against was approved. It is zero if there is none.
	Approved time.Time `json:"approved,omitzero"`
	// Origin is the checkout's remote, when review is needed. It is a label, and the repository can choose it.
	Origin string `json:"origin,omitempty"`
	// SameAs is a place where the user approved this very digest, when this is a copy, a move or a new clone.
	SameAs string `json:"sameAs,omitempty"`
	// Base is what Diff judged against: a commit's ID, or a folder's path.
	Base string `json:"base,omitempty"`

	judged *judgement
	// view is the decision on the filtered view, if that was asked for and is allowed.
	view *Report
}

// File is a file that was read for the decision.
type File struct {
	// Path is relative to the root with forward slashes, or absolute for a file above the root.
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	// Loadable is true when nothing that rests on the file needs attention.
	Loadable bool `json:"loadable"`
	// Filtered is a config file's text with only the free and approved items, secrets included. It is nil unless
	// [Report.Filtered] has the file.
	Filtered *string `json:"filtered,omitempty"`
}

// Item is one thing that the repository asks for.
type Item struct {
	// ID stays the same across edits, and is never a position in a list.
	ID     string   `json:"id"`
	Agents []string `json:"agents"`
	Kind   Kind     `json:"kind"`
	Effect Effect   `json:"effect"`
	Status Status   `json:"status"`
	Path   string   `json:"path"`
	Line   int      `json:"line"`
	// Files are the other files that Digest covers, including named ones that are absent.
	Files  []string `json:"files"`
	Digest string   `json:"digest"`
	// Title names the item, such as `MCP server "docs"`. Summary says what it does.
	Title   string `json:"title"`
	Summary string `json:"summary"`
	// Type says what sort of thing the item is, and Name which one: a server's or plugin's name, a hook's event, a
	// variable's name or an import's target. Matcher is a hook's. Each is empty where it does not apply.
	Type    Type   `json:"type,omitempty"`
	Name    string `json:"name,omitempty"`
	Matcher string `json:"matcher,omitempty"`
	// Danger marks a pending item that a review should show first. An item without it is not safer for that.
	Danger Danger `json:"danger,omitempty"`
	// Reach is set on every code item, and on allow rules that let the project's code run. OpenBecause names the
	// first few programs or lines that make it open.
	Reach       Reach    `json:"reach,omitempty"`
	OpenBecause []string `json:"open_because,omitempty"`
	// OnlyFilesChanged marks an open item whose command is as it was approved, and that is pending only because
	// files which it runs have changed. [Approval.CommandOnly] ends such reviews.
	OnlyFilesChanged bool `json:"only_files_changed,omitempty"`
	// Notes are further facts for the reviewer.
	Notes []string `json:"notes,omitempty"`
	// Alarms are the notes that must stand out, such as a package's change of publisher.
	Alarms  []string `json:"alarms,omitempty"`
	Witness *Witness `json:"witness,omitempty"`
	// Command is what the item launches. A shell command line appears as sh -c LINE.
	Command []string `json:"command,omitempty"`
	// Pin is "enforced", "recorded" or "none" for an item that launches a package.
	Pin string `json:"pin,omitempty"`
	// Confinement is set on code. Grants are those of a confined item, or those that it would be approved with.
	// UnconfinedBecause is set if it cannot be confined.
	Confinement       Confinement `json:"confinement,omitempty"`
	Grants            *Grants     `json:"grants,omitempty"`
	UnconfinedBecause string      `json:"unconfined_because,omitempty"`
	// For is set on an item that is itself a pin, from trust.lock or an update. It lists the items that it serves.
	For []string `json:"for,omitempty"`
	// Unverifiable is true when the item's content could not be taken in. It cannot be approved as it is.
	Unverifiable bool `json:"unverifiable,omitempty"`
	// Malware is the ID of the advisory that denies the item, if one does.
	Malware string `json:"malware,omitempty"`
	// Findings are what the allowlists say about the item, where they say anything.
	Findings allowlist.Verdict `json:"findings,omitempty"`
	// Change is set by Diff for an item that is new, changed or removed since the base, even if it is free.
	Change Status `json:"change,omitempty"`
	// Text and Diff are set by [Report.WithText], to what [Report.Text] and [Report.Changes] return.
	Text string `json:"text,omitempty"`
	Diff string `json:"diff,omitempty"`
}

// Witness is one concrete call that was denied or asked for, and now would not be.
type Witness struct {
	Tool    string `json:"tool"`
	Subject string `json:"subject"`
	Before  string `json:"before"`
	After   string `json:"after"`
	// Profile is the agent's own agent or mode in which this holds, when it is not the default one.
	Profile string `json:"profile,omitempty"`
}

// Allowed reports whether the agent may load the workspace. It is false for a nil report.
func (r *Report) Allowed() bool { return r != nil && r.Decision == Allow }

// Pending reports whether the item stands between the workspace and Allow.
func (it Item) Pending() bool { return it.Status != StatusFree && it.Status != StatusApproved }
