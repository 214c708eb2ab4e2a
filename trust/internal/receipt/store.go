package receipt

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/inputs"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
)

const maxFileBytes = 64 << 20

// Store is the state folder. Its methods that write need the caller to hold its lock.
type Store struct {
	Dir string
	// ahead returns a state that is being read in the background, with its ID.
	ahead func() (string, *State)
}

// ReadAhead starts to read a workspace's newest state while the caller reads the workspace. A state is named by
// its content, so it is as good later as now. The list of states is not, and is read again.
func (s *Store) ReadAhead(root string) {
	plain := Store{Dir: s.Dir}
	s.ahead = sync.OnceValues(func() (string, *State) {
		receipt, _ := plain.Load(root)
		if receipt == nil {
			return "", nil
		}
		state, _ := plain.State(root, receipt.States[0])
		return receipt.States[0].ID, state
	})
	go s.ahead()
}

// Lock takes the lock that all writers share.
func (s Store) Lock() (unlock func(), err error) {
	if err := isolation.Refuse(); err != nil {
		return nil, err
	}
	if unlock, err = statefile.Lock(s.Dir); err != nil && !errors.Is(err, statefile.ErrBusy) {
		return nil, s.cannotWrite(err)
	}
	return unlock, err
}

func key(path string) string { return sum([]byte(path))[:32] }

func sum(data []byte) string {
	digest := sha256.Sum256(data)
	return hex.EncodeToString(digest[:])
}

// Location returns the folder of a workspace's receipt.
func (s Store) Location(root string) string { return filepath.Join(s.Dir, "receipts", key(root)) }

func (s Store) folderPath(dir string) string {
	return filepath.Join(s.Dir, "folders", key(dir)+".json")
}

func (s Store) digestPath(digest string) string { return filepath.Join(s.Dir, "digests", key(digest)) }

// Load returns a workspace's receipt, or nil if it has none.
func (s Store) Load(root string) (*Receipt, error) {
	path := filepath.Join(s.Location(root), "receipt.json")
	receipt, err := readReceipt(path)
	if err == nil && receipt.Root != strings.ToValidUTF8(root, "\uFFFD") {
		err = errors.New("it names another workspace")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, damaged(path, root, err)
	}
	receipt.Root = root
	return receipt, nil
}

func readReceipt(path string) (*Receipt, error) {
	var receipt Receipt
	if _, err := read(path, &receipt, &receipt.Format); err != nil {
		return nil, err
	}
	if len(receipt.States) == 0 || slices.ContainsFunc(receipt.States, func(s Summary) bool { return len(s.ID) != 64 || strings.ContainsAny(s.ID, `./\`) }) {
		return nil, errors.New("its list of states is not valid")
	}
	return &receipt, nil
}

var errNewer = errors.New("it was written by a newer version of trust")

func read(path string, into any, version *int) ([]byte, error) {
	data, err := statefile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, into)
	switch {
	case *version > format:
		return nil, errNewer
	case err != nil:
		return nil, fmt.Errorf("it is damaged (%w)", err)
	case *version != format:
		return nil, errors.New("it is damaged (no format version)")
	}
	return data, nil
}

func damaged(path, root string, cause error) error {
	next := "run `" + safetext.Command("trust", "revoke", root) + "` and review again"
	if errors.Is(cause, errNewer) {
		next = "upgrade trust"
	}
	err := fault.New(fault.State, "cannot use the receipt %s: %w; %s", path, statefile.Cause(cause), next)
	// When the system refuses a read, the file may well be whole.
	if _, refused := errors.AsType[syscall.Errno](cause); refused && !errors.Is(cause, fs.ErrNotExist) {
		return err
	}
	return damage{err}
}

type damage struct{ error }

func (d damage) Unwrap() error { return d.error }

// IsDamaged reports whether an error says that a stored file is missing, or holds what this version cannot use.
func IsDamaged(err error) bool {
	_, found := errors.AsType[damage](err)
	return found
}

// State reads one of a receipt's states. The error is fs.ErrNotExist if an approval has just replaced it.
func (s Store) State(root string, summary Summary) (*State, error) {
	if s.ahead != nil {
		if id, state := s.ahead(); state != nil && id == summary.ID {
			return state, nil
		}
	}
	path := filepath.Join(s.Location(root), summary.ID+".json")
	var state State
	data, err := read(path, &state, &state.Format)
	if err == nil {
		err = state.check(data, summary.ID)
	}
	if err != nil {
		return nil, damaged(path, root, err)
	}
	return &state, nil
}

// check holds a state that was decoded from data against the hash in its file's name.
func (s *State) check(data []byte, hash string) error {
	if sum(data) != hash {
		return errors.New("it is damaged (its content does not match its name)")
	}
	for _, loaded := range s.Agents {
		if slices.ContainsFunc(loaded.Records, func(i int) bool { return i < 0 || i >= len(s.Records) }) {
			return errors.New("it is damaged (it refers to a record that it lacks)")
		}
	}
	return nil
}

// WriteState stores a state, and makes summary name it. It counts once a saved receipt holds that summary.
func (s Store) WriteState(root string, summary *Summary, state *State) error {
	store := func(state *State, ending string) (hash string, err error) {
		data, err := json.Marshal(state)
		if err != nil {
			return "", err
		}
		if len(data) > maxFileBytes {
			return "", fmt.Errorf("the state is larger than the limit of %s", statefile.Size(maxFileBytes))
		}
		return sum(data), statefile.Write(filepath.Join(s.Location(root), sum(data)+ending), data)
	}
	id, err := store(state, ".json")
	if err == nil {
		summary.Entries, err = store(state.Entries(), ".entries")
	}
	if err != nil {
		return s.cannotWrite(err)
	}
	summary.ID, summary.FirstID = id, summary.textsKey()
	return nil
}

// Add stores a new state in a receipt. The state begins to count when commit calls save.
func (s Store) Add(receipt *Receipt, summary Summary, state *State, files map[string]string, commit func(save func() error) error) error {
	if err := s.WriteState(receipt.Root, &summary, state); err != nil {
		return err
	}
	// Until the new list is saved, the states in the old one keep their texts.
	stored, _ := s.Load(receipt.Root)
	if err := s.writeTexts(receipt.Root, append([]Summary{summary}, cmp.Or(stored, receipt).States...), files); err != nil {
		return s.cannotWrite(err)
	}
	// An earlier release may have stored this very state, with other comments in its texts.
	_ = os.Remove(filepath.Join(s.Location(receipt.Root), summary.ID+".text"))
	receipt.push(summary, exists)
	if err := commit(func() error { return s.Save(receipt) }); err != nil {
		return err
	}
	// The hint only saves a little reading, so it may fail.
	_ = statefile.Write(s.digestPath(summary.Digest), []byte(receipt.Root))
	return nil
}

// Save replaces a receipt, and removes the states and texts that it no longer names.
func (s Store) Save(receipt *Receipt) error {
	dir := s.Location(receipt.Root)
	receipt.Format = format
	if err := write(filepath.Join(dir, "receipt.json"), receipt); err != nil {
		return s.cannotWrite(err)
	}
	names, _ := inputs.ReadNames(dir)
	for _, name := range names {
		if !receipt.uses(name) {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
	_ = s.writeTexts(receipt.Root, receipt.States, nil)
	return nil
}

func write(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return statefile.Write(path, data)
}

func (s Store) cannotWrite(cause error) error {
	return fault.New(fault.State, "cannot store the change: %w; check that %s is writable and its disk has room", cause, s.Dir)
}

func exists(path string) bool {
	_, err := inputs.TypeOf(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Has reports whether there is a receipt for a workspace, or approvals for a folder, even damaged ones.
func (s Store) Has(dir string) bool {
	return exists(filepath.Join(s.Location(dir), "receipt.json")) || exists(s.folderPath(dir))
}

// Remove deletes a workspace's receipt, and the approvals of its folder.
func (s Store) Remove(dir string) error {
	// The list goes first, so that a crash leaves no receipt whose states are missing.
	for _, path := range []string{filepath.Join(s.Location(dir), "receipt.json"), s.folderPath(dir), s.Location(dir)} {
		if err := os.RemoveAll(path); err != nil {
			return s.cannotWrite(err)
		}
	}
	return nil
}

// ApprovedAt returns a workspace in which this digest is approved, or "".
func (s Store) ApprovedAt(digest string, now time.Time) string {
	root, err := statefile.Read(s.digestPath(digest), 8<<10)
	if err != nil {
		return ""
	}
	receipt, _ := s.Load(string(root))
	if receipt == nil || !slices.ContainsFunc(receipt.States, func(s Summary) bool { return s.Digest == digest && len(s.Declined) == 0 && !s.Lapsed(now) }) {
		return ""
	}
	return receipt.Root
}

// DropStaleHints removes the hints that lead nowhere.
func (s Store) DropStaleHints(receipts []*Receipt) {
	live := map[string]bool{}
	for _, receipt := range receipts {
		for _, state := range receipt.States {
			live[s.digestPath(state.Digest)] = true
		}
	}
	for _, path := range s.list("digests") {
		if !live[path] {
			_ = os.Remove(path)
		}
	}
}

// Folder returns the approvals of a folder above a workspace. They may be empty.
func (s Store) Folder(dir string) (*Folder, error) {
	folder := &Folder{Items: map[string][]string{}, Pins: map[string]string{}}
	if _, err := read(s.folderPath(dir), folder, &folder.Format); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(s.folderPath(dir), dir, err)
	}
	if folder.Dir = dir; folder.Items == nil {
		folder.Items = map[string][]string{}
	}
	return folder, nil
}

// SaveFolder replaces the approvals of a folder.
func (s Store) SaveFolder(folder *Folder) error {
	folder.Format = format
	if err := write(s.folderPath(folder.Dir), folder); err != nil {
		return s.cannotWrite(err)
	}
	return nil
}

// All returns every receipt and folder, and an error for each that cannot be read.
func (s Store) All() (receipts []*Receipt, folders []*Folder, failures []error) {
	fail := func(path string, err error) {
		failures = append(failures, fault.New(fault.State, "cannot use %s: %w; remove it, or run `trust revoke` in its workspace", path, statefile.Cause(err)))
	}
	for _, dir := range s.list("receipts") {
		path := filepath.Join(dir, "receipt.json")
		if receipt, err := readReceipt(path); err == nil {
			receipts = append(receipts, receipt)
		} else if !errors.Is(err, fs.ErrNotExist) {
			fail(path, err)
		}
	}
	for _, path := range s.list("folders") {
		var folder Folder
		if _, err := read(path, &folder, &folder.Format); err == nil {
			folders = append(folders, &folder)
		} else {
			fail(path, err)
		}
	}
	slices.SortFunc(receipts, func(a, b *Receipt) int { return strings.Compare(a.Root, b.Root) })
	slices.SortFunc(folders, func(a, b *Folder) int { return strings.Compare(a.Dir, b.Dir) })
	return receipts, folders, failures
}

func (s Store) list(name string) []string {
	entries, _ := inputs.ReadNames(filepath.Join(s.Dir, name))
	var paths []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry, ".") {
			paths = append(paths, filepath.Join(s.Dir, name, entry))
		}
	}
	return paths
}
