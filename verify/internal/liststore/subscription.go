package liststore

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/internal/match"
	"github.com/trustgate/trustgate/verify/internal/publishers"
)

const (
	subscriptionFormat = 1
	maxSubscription    = 4 << 20
	maxIndex           = 128 << 20
	// retryAfter spares a laptop that is offline a time-out at every start of an agent.
	retryAfter = 5 * time.Minute
)

// Signer is who must have signed a list: the holder of one of the keys, or else the identity.
type Signer struct {
	Keys        []string `json:"keys,omitempty"`
	Identity    string   `json:"identity,omitempty"`
	Issuer      string   `json:"issuer,omitempty"`
	TrustedRoot string   `json:"trusted_root,omitempty"`
}

// Equal reports whether both accept the same signatures.
func (s Signer) Equal(other Signer) bool {
	return slices.Equal(s.Keys, other.Keys) && s.Identity == other.Identity && s.Issuer == other.Issuer &&
		s.TrustedRoot == other.TrustedRoot
}

// KeyIdentity starts the identity of a signer that has a key. The SHA-256 of the key's DER form follows.
const KeyIdentity = "key:sha256:"

// Names returns the identity, or that of each key.
func (s Signer) Names() []string {
	if s.Identity != "" {
		return []string{s.Identity}
	}
	names := []string{}
	for _, key := range s.Keys {
		names = append(names, KeyName(key))
	}
	return names
}

// KeyName returns the identity of a public key in PEM.
func KeyName(key string) string {
	block, _ := pem.Decode([]byte(key))
	if block == nil {
		return "a key that cannot be read"
	}
	return KeyIdentity + SHA256(block.Bytes)
}

// Subscription is the stored record of a list that is followed.
type Subscription struct {
	Format         int    `json:"format"`
	Name           string `json:"name"`
	Source         string `json:"source"`
	Signer         Signer `json:"signer"`
	RefreshSeconds int64  `json:"refresh_seconds"`
	// Groups are those that the machine was enrolled in.
	Groups []string `json:"groups,omitempty"`
	// NextKeys are those that the last good list announced. Retired names the signers that such keys replaced.
	NextKeys []string `json:"next_keys,omitempty"`
	Retired  []string `json:"retired,omitempty"`
	// Serial and ListSHA256 are those of the last good list. They outlive its cache, so that
	// deleting the cache does not open the way to an older list.
	Serial      int64  `json:"serial"`
	ListSHA256  string `json:"list_sha256"`
	IndexSHA256 string `json:"index_sha256"`
	ETag        string `json:"etag,omitempty"`
	// Synced is when the source last gave a good list, and Failed when it last did not.
	Synced time.Time `json:"synced"`
	Failed time.Time `json:"failed,omitzero"`
	// Unreachable says why the last sync got no answer. Refusal says why the last list that the source gave
	// was refused. A good sync clears both.
	Unreachable string `json:"unreachable,omitempty"`
	Refusal     string `json:"refusal,omitempty"`
}

// Refresh is how long a sync lasts.
func (s Subscription) Refresh() time.Duration { return time.Duration(s.RefreshSeconds) * time.Second }

// Rotate retires the signer in favor of the keys that were announced.
func (s *Subscription) Rotate() {
	next := Signer{Keys: s.NextKeys, TrustedRoot: s.Signer.TrustedRoot}
	s.Retired = slices.DeleteFunc(slices.Concat(s.Retired, s.Signer.Names()), func(name string) bool {
		return slices.Contains(next.Names(), name)
	})
	s.Signer = next
}

// Replaced reports whether a rotation has retired any part of this signer.
func (s Subscription) Replaced(signer Signer) bool {
	return slices.ContainsFunc(signer.Names(), func(name string) bool { return slices.Contains(s.Retired, name) })
}

func within(since, now time.Time, period time.Duration) bool {
	return !now.Before(since) && now.Sub(since) < period
}

// ValidName reports whether a list or a group may have this name. A list's also names its files.
func ValidName(name string) bool {
	return name != "" && len(name) <= 64 && match.ConsistsOf(name, "-_.") && match.ConsistsOf(name[:1], "")
}

// Scope is a place where subscriptions and their indexes are kept.
type Scope struct {
	records, indexes string
	// guard is the folder whose owner must own every file. It is set only for the system's scope.
	guard string
}

// UserScope holds the user's own subscriptions.
func UserScope(dirs userdir.Dirs) Scope {
	return Scope{records: filepath.Join(dirs.Config(), "allowlists"), indexes: filepath.Join(dirs.State(), "allowlists")}
}

// SystemScope holds the subscriptions of the whole machine.
func SystemScope(dirs userdir.Dirs) Scope {
	folder := dirs.SystemLists()
	return Scope{records: folder, indexes: folder, guard: dirs.SystemRoot}
}

// AheadScope holds newer copies of system lists, fetched by a user who cannot write the system's.
func AheadScope(dirs userdir.Dirs) Scope {
	folder := filepath.Join(dirs.State(), "allowlists-ahead")
	return Scope{records: folder, indexes: folder}
}

// Folders are the folders in which a change can alter what the lists say.
func Folders(dirs userdir.Dirs) []string {
	user := UserScope(dirs)
	return []string{user.records, user.indexes, SystemScope(dirs).records, AheadScope(dirs).records, publishers.Folder(dirs)}
}

// System reports whether the scope is the machine's.
func (s Scope) System() bool { return s.guard != "" }

// Writable reports whether this user can store a sync in the scope.
func (s Scope) Writable() bool { return !s.System() || canWrite(s.records) }

func (s Scope) recordPath(name string) string {
	return filepath.Join(s.records, strings.ToLower(name)+".json")
}

// indexPath holds the digest, so that one rename of the record switches from the old index to the new.
func (s Scope) indexPath(sub Subscription) string {
	return filepath.Join(s.indexes, strings.ToLower(sub.Name)+"@"+sub.IndexSHA256[:16]+".index")
}

// Names lists the subscriptions, in order.
func (s Scope) Names() ([]string, error) {
	files, err := inputs.ReadNames(s.records)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && s.System() {
		err = errors.Join(s.checkOwner(filepath.Dir(s.records)), s.checkOwner(s.records))
	}
	if err != nil {
		return nil, fault.New(fault.State, "cannot read the allowlist subscriptions: %w; correct that and try again", err)
	}
	var names []string
	for _, file := range files {
		if name, found := strings.CutSuffix(file, ".json"); found && ValidName(name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// checkOwner refuses a system file that someone other than the administrator could have written.
func (s Scope) checkOwner(path string) error {
	if !s.System() {
		return nil
	}
	guard, guardErr := inputs.StatusOf(s.guard)
	info, err := inputs.StatusOf(path)
	if err := errors.Join(guardErr, err); err != nil {
		return err
	}
	if !writableOnlyByOwnerOf(info, guard) {
		return fmt.Errorf("%s must belong to the owner of %s, and be writable by nobody else", path, s.guard)
	}
	return nil
}

// Read returns a subscription. The error wraps fs.ErrNotExist if there is none.
func (s Scope) Read(name string) (Subscription, error) {
	path := s.recordPath(name)
	data, err := statefile.Read(path, maxSubscription)
	if err == nil {
		err = s.checkOwner(path)
	}
	if err != nil {
		return Subscription{}, err
	}
	var sub Subscription
	err = json.Unmarshal(data, &sub)
	switch {
	case sub.Format > subscriptionFormat:
		return Subscription{}, fmt.Errorf("%s was written by a newer version of trust", path)
	case err != nil, sub.Format != subscriptionFormat, !strings.EqualFold(sub.Name, name),
		len(sub.IndexSHA256) != 2*sha256.Size, !match.IsHex(sub.IndexSHA256):
		return Subscription{}, fmt.Errorf("%s is damaged", path)
	}
	return sub, nil
}

// Open returns a subscription's index, if it is the very one that was stored.
func (s Scope) Open(sub Subscription) (*Index, error) {
	path := s.indexPath(sub)
	data, err := statefile.Read(path, maxIndex)
	if err == nil {
		err = s.checkOwner(path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("its cache %s is missing", path)
	case err != nil:
		return nil, err
	case SHA256(data) != sub.IndexSHA256:
		return nil, fmt.Errorf("its cache %s was altered", path)
	}
	index, err := Decode(data)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its cache %s %w", path, err)
	case index.Name != sub.Name || index.Serial != sub.Serial:
		return nil, fmt.Errorf("its cache %s does not match %s", path, s.recordPath(sub.Name))
	}
	return index, nil
}

// SHA256 is the digest that a subscription records for a list or an index.
func SHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Lock must be held to write to the scope. It fails for a user who may not.
func (s Scope) Lock() (unlock func(), err error) {
	if isolation.Refuse() != nil {
		return nil, errors.New("subscriptions cannot be changed from inside `trust run --seal`; use another terminal")
	}
	if s.System() {
		for _, dir := range []string{filepath.Dir(s.records), s.records} {
			// Everyone must be able to read these, whatever the administrator's umask.
			if err := os.Mkdir(dir, 0o755); err == nil {
				if err := os.Chmod(dir, 0o755); err != nil {
					return nil, err
				}
			} else if !errors.Is(err, fs.ErrExist) {
				return nil, err
			}
		}
	}
	return statefile.LockLong(s.indexes)
}

func (s Scope) write(path string, data []byte) error {
	if s.System() {
		return statefile.Replace(path, data, 0o644)
	}
	return statefile.Write(path, data)
}

// Write stores a subscription with a new index, or with the one that it has if index is nil.
// A crash at any point leaves the old list or the new one in force.
func (s Scope) Write(sub Subscription, index []byte) error {
	sub.Format = subscriptionFormat
	if index != nil {
		sub.IndexSHA256 = SHA256(index)
		if err := s.write(s.indexPath(sub), index); err != nil {
			return err
		}
	}
	record, err := json.MarshalIndent(sub, "", "  ")
	if err == nil {
		err = s.write(s.recordPath(sub.Name), append(record, '\n'))
	}
	if err == nil {
		s.sweep(sub.Name, s.indexPath(sub))
	}
	return err
}

// Unsubscribe ends a subscription, and takes the lock itself. It returns fs.ErrNotExist if there is none.
func (s Scope) Unsubscribe(name string) error {
	if !ValidName(name) || !s.has(name) {
		return fs.ErrNotExist
	}
	unlock, err := s.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.Remove(s.recordPath(name)); err != nil {
		return err
	}
	s.sweep(name, "")
	return nil
}

// sweep deletes a list's other indexes, and what an interrupted write left. Both are only litter.
func (s Scope) sweep(name, keep string) {
	for _, dir := range slices.Compact([]string{s.records, s.indexes}) {
		files, _ := inputs.ReadNames(dir)
		for _, file := range files {
			path := filepath.Join(dir, file)
			if path != keep && (strings.HasPrefix(file, strings.ToLower(name)+"@") || strings.HasPrefix(file, ".tmp-")) {
				_ = os.Remove(path)
			}
		}
	}
}

// has tells a subscription that is a dangling link from one that is not there.
func (s Scope) has(name string) bool {
	_, err := inputs.TypeOf(s.recordPath(name))
	return err == nil
}
