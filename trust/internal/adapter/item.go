package adapter

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Kind says what an item can do.
type Kind string

// The kinds.
const (
	Code         Kind = "code"
	Permission   Kind = "permission"
	Redirect     Kind = "redirect"
	Unknown      Kind = "unknown"
	Instructions Kind = "instructions"
	Inert        Kind = "inert"
)

// Severity orders kinds. The worst is 0, as is a kind that we do not know.
func (k Kind) Severity() int {
	return max(0, slices.Index([]Kind{Code, Permission, Redirect, Unknown, Instructions, Inert}, k))
}

// Role is what an allowlist's `covers` takes an item for.
type Role string

// The roles.
const (
	RoleServer Role = "server"
	RolePlugin Role = "plugin"
	RoleHook   Role = "hook"
)

// Doubt is a reason why the agent may not load a file. What such a file loosens counts, and what it
// tightens does not, because the merge is judged with and without it. Doubts combine with |.
type Doubt uint8

// The doubts.
const (
	// Miscased is a name that only a case-insensitive file system finds.
	Miscased Doubt = 1 << iota
	// Dropped is a file that the agent may skip for an error in it.
	Dropped
	// Sometimes is a file that only some versions or modes of the agent load.
	Sometimes
)

// Item is one thing that a file asks for. The fields with JSON names are stored in receipts, so that a
// state can be merged again later. Once an item is added to a scan, it holds no literal secret.
type Item struct {
	ID     string `json:"id"`
	Path   string `json:"path"`
	Kind   Kind   `json:"kind"`
	Title  string `json:"title"`
	Digest string `json:"digest"`
	// Key is the item's place in its file, and Value what the file says there.
	Key   []string     `json:"key,omitempty"`
	Value *parse.Value `json:"value,omitempty"`
	// Table names the table that describes Key, or is a tag for the adapter's own Merge.
	// Only an item that has one is given to Merge.
	Table string `json:"table,omitempty"`
	// ByMerge means that the item does nothing but feed settings, so the merge alone judges it.
	// Any other item is looser whenever it is new or changed.
	ByMerge bool `json:"byMerge,omitempty"`
	// Guard means that removing the item needs review, as it may have been holding something back.
	Guard bool  `json:"guard,omitempty"`
	Doubt Doubt `json:"doubt,omitempty"`
	// Covers are the files that Digest takes in. CommandDigest leaves them out, but for a skill's own.
	Covers        []reach.Cover `json:"covers,omitempty"`
	CommandDigest string        `json:"commandDigest,omitempty"`
	// Reach says whether Covers are all the code that it can run.
	Reach Reach `json:"reach,omitempty"`
	// Above is the folder of a file above the root.
	Above string `json:"above,omitempty"`
	// Core is the digest of what an item covers and its parts do not judge. While it holds, the item does the same.
	Core string `json:"core,omitempty"`
	// Front is set for prose that has front matter.
	Front *Front `json:"front,omitempty"`

	Origin  Origin   `json:"-"`
	Line    int      `json:"-"`
	Summary string   `json:"-"`
	Notes   []string `json:"-"`
	// OpenBecause says why Reach is Open.
	OpenBecause []string `json:"-"`
	// Printed is the file, on an item that stands for one which a hook shows to the model.
	Printed  *snapshot.File `json:"-"`
	followed followed
	// Ordered means that the order of keys in Value has meaning.
	Ordered bool `json:"-"`
	// Prose is plain text for the model, which --accept-prose lets through.
	Prose bool `json:"-"`
	// AsProse is a data file that holds only such text, and passes as prose does.
	AsProse bool `json:"-"`
	// Unverifiable is an item whose content we could not take in. It can never be approved.
	Unverifiable bool `json:"-"`
	// SavedAnswers is the place where the agent itself saves the user's "always allow" answers.
	SavedAnswers bool `json:"-"`
	// Rules identifies the manifest's rules by which the merge judges the item. Digest takes it in.
	Rules string `json:"-"`
	// PartOf is the ID of an item that covers all this one's files, and stands for it in the workspace's digest.
	PartOf string `json:"-"`
	// InWholeFile means that a WholeFile stands for the item in the workspace's digest.
	InWholeFile bool `json:"-"`
	// EnablesServers is the place where it saves the names of the project's servers that the user said yes to.
	EnablesServers bool `json:"-"`
	// Installed is something that the agent put there itself, and git does not track. It is left out of
	// the workspace's digest, and needs review only in a workspace that was never approved.
	Installed bool `json:"-"`

	// Event and Matcher say when a hook runs. Variable is the name of the environment variable that the item sets.
	Event, Matcher, Variable string `json:"-"`

	Role Role `json:"-"`
	// Name is a server's label, URL its address, and EnvNames the variables that it is given.
	Name     string   `json:"-"`
	URL      string   `json:"-"`
	EnvNames []string `json:"-"`
	Command  []string `json:"-"`
	// Launches keep their literal arguments, so they are never shown or stored as they are.
	Launches      []lockfile.Launch `json:"-"`
	Indirect      []lockfile.Launch `json:"-"`
	LauncherFiles []string          `json:"-"`
}

// finish computes the digests from the literal values, and then replaces the secrets in them.
// It returns how many bytes that took in.
func (it *Item) finish(file *snapshot.File) int {
	it.Origin = Origin{file, it.Key, it.Value}
	// The kind is left out, so that a later release may class an item differently and keep its approval.
	meaning := fmt.Appendf(nil, "%q %q ", it.Key, file.Links)
	meaning = it.Value.AppendJSON(append(meaning, it.Rules...), !it.Ordered)
	if it.Command != nil && len(it.Covers) > 0 {
		it.CommandDigest = digest(meaning)
	}
	it.finishReach(meaning)
	meaning = withCovers(meaning, it.Path, it.Covers)
	it.Digest = digest(meaning)
	if it.Command != nil && it.CommandDigest == "" {
		it.CommandDigest = it.Digest
	}

	name := ""
	if len(it.Key) > 0 && it.Kind != Permission {
		name = it.Key[len(it.Key)-1]
	}
	it.Value = it.Value.Redacted(name)
	it.ID, it.Title, it.Summary, it.URL = safetext.Redact(it.ID), safetext.Redact(it.Title), safetext.Redact(it.Summary), safetext.Redact(it.URL)
	it.Key, it.Notes = redactEach(it.Key), redactEach(it.Notes)
	if it.Command != nil {
		it.Command = safetext.RedactArgs(it.Command)
	}
	return len(meaning)
}

func redactEach(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = safetext.Redact(text)
	}
	return texts
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// Label is a short name for text that has none of its own, for use in a Key.
func Label(text string) string { return digest([]byte(text))[len("sha256:"):][:8] }

// KeyName joins a key's parts with dots. A part that holds a dot is quoted, so that no two keys read alike.
func KeyName(key []string) string {
	parts := slices.Clone(key)
	for i, part := range parts {
		if part == "" || strings.ContainsAny(part, `."`) {
			parts[i] = fmt.Sprintf("%q", part)
		}
	}
	return strings.Join(parts, ".")
}
