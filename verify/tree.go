package verify

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trustgate/trustgate/internal/statefile"
)

// A listing is this line, then one line for each file, folder and link, depth first in name order:
//
//	QUOTED-PATH TAB (folder | file SHA256 | program SHA256 | link QUOTED-TARGET [dangling] | special)
//
// Unlike a Go module's h1 hash it sees executable bits, empty folders and links, and opens no FIFO.
const listingHeader = "trustgate listing 1\n"

const (
	maxTreeFiles = 1_000_000
	maxListing   = 512 << 20
)

type treeNode struct {
	path  string
	state string
	err   error
}

// The states that are not written out in full where they are made.
const (
	stateFolder = "folder"
	// stateAddedFile is a plain file that no listing has, and that was therefore not read.
	stateAddedFile = "added file"
	dangling       = " dangling"
)

// listing is the record of an entry's files.
type listing struct {
	// paths are in the order of the record, so a folder comes before its files.
	paths  []string
	states map[string]string
}

func parseListing(data []byte) (*listing, error) {
	damaged := errors.New("the record of its files is damaged, or was written by a newer trust")
	body, ok := strings.CutPrefix(string(data), listingHeader)
	if !ok {
		return nil, damaged
	}
	l := &listing{states: make(map[string]string, strings.Count(body, "\n"))}
	for line := range strings.Lines(body) {
		quoted, state, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		path, err := strconv.Unquote(quoted)
		if err != nil || state == "" {
			return nil, damaged
		}
		l.paths, l.states[path] = append(l.paths, path), state
	}
	return l, nil
}

// listTree returns the listing of a folder, as it is stored.
func listTree(root string) ([]byte, error) {
	nodes, err := scanTree(root, func(string) (string, error) { return "", nil })
	if err != nil {
		return nil, err
	}
	data := []byte(listingHeader)
	for _, node := range nodes {
		data = strconv.AppendQuoteToASCII(data, node.path)
		data = append(append(append(data, '\t'), node.state...), '\n')
	}
	return data, nil
}

// scan describes what is in a folder now. It reads no added file, and none that is a hard link to the same path
// in twin, which the caller has just verified.
func (l *listing) scan(root, twin string) ([]*treeNode, error) {
	return scanTree(root, func(path string) (string, error) {
		if l.states[path] == "" {
			return describeAdded(root + "/" + path)
		}
		if twin != "" && isSameFile(root+"/"+path, twin+"/"+path) {
			return l.states[path], nil
		}
		return "", nil
	})
}

// names is scan for a caller that wants only the added files. It reads none of the others either.
func (l *listing) names(root string) ([]*treeNode, error) {
	return scanTree(root, func(path string) (string, error) {
		if l.states[path] == "" {
			return describeAdded(root + "/" + path)
		}
		return l.states[path], nil
	})
}

func describeAdded(path string) (string, error) {
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&0o111 != 0 {
		return "added program", nil
	}
	return stateAddedFile, err
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Lstat(a)
	second, errSecond := os.Lstat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// scanTree hashes files on every core while it is still walking, since a server's start waits for it. A file
// for which known gives a state is not read.
func scanTree(root string, known func(path string) (string, error)) ([]*treeNode, error) {
	info, err := os.Lstat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, errors.New("its folder was replaced by a link or a file")
	}
	files := make(chan *treeNode, 1024)
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			sum, buffer := sha256.New(), make([]byte, 128<<10)
			for node := range files {
				if node.state, node.err = known(node.path); node.state == "" {
					node.state, node.err = hashFile(root+"/"+node.path, sum, buffer)
				}
			}
		})
	}
	nodes, err := walkTree(root, "", nil, files)
	close(files)
	workers.Wait()
	if err != nil {
		return nil, err
	}
	// A running server's temporary files come and go.
	nodes = slices.DeleteFunc(nodes, func(node *treeNode) bool { return errors.Is(node.err, fs.ErrNotExist) })
	for _, node := range nodes {
		if node.err != nil {
			return nil, node.err
		}
	}
	return nodes, nil
}

func walkTree(root, prefix string, nodes []*treeNode, files chan<- *treeNode) ([]*treeNode, error) {
	entries, err := os.ReadDir(root + "/" + prefix)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		node := &treeNode{path: prefix + entry.Name(), state: "special"}
		if nodes = append(nodes, node); len(nodes) > maxTreeFiles {
			return nil, fmt.Errorf("it has more than the limit of %d files", maxTreeFiles)
		}
		switch {
		case entry.Type().IsRegular():
			files <- node
		case entry.IsDir():
			node.state = stateFolder
			if nodes, err = walkTree(root, node.path+"/", nodes, files); err != nil {
				return nil, err
			}
		case entry.Type()&fs.ModeSymlink != 0:
			node.state, node.err = describeLink(filepath.Join(root, node.path))
		}
	}
	return nodes, nil
}

// describeLink notes a dangling absolute link, which is what a Python environment has once its interpreter is gone.
func describeLink(path string) (string, error) {
	target, err := os.Readlink(path)
	state := "link " + strconv.QuoteToASCII(target)
	if _, missing := os.Stat(path); missing != nil && filepath.IsAbs(target) {
		state += dangling
	}
	return state, err
}

func hashFile(path string, sum hash.Hash, buffer []byte) (string, error) {
	file, info, err := statefile.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum.Reset()
	// The wrapper hides the file's WriteTo, which would allocate a buffer for each file.
	if _, err := io.CopyBuffer(sum, struct{ io.Reader }{file}, buffer); err != nil {
		return "", err
	}
	kind := "file"
	if info.Mode()&0o100 != 0 {
		kind = "program"
	}
	return fmt.Sprintf("%s %x", kind, sum.Sum(buffer[:0])), nil
}

// compare names the first way in which a folder differs from the listing, other than by added data. Twin is as in scan.
func (l *listing) compare(root, twin string) error {
	nodes, err := l.scan(root, twin)
	if err != nil {
		return err
	}
	found := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		found[node.path] = true
		switch recorded := l.states[node.path]; {
		case recorded == "" && !l.isData(node.path, node.state):
			return fmt.Errorf("%+q was added", node.path)
		case recorded != "" && recorded != node.state:
			return fmt.Errorf("%+q was changed", node.path)
		}
	}
	for _, path := range l.paths {
		if !found[path] {
			return fmt.Errorf("%+q was removed", path)
		}
	}
	return nil
}
