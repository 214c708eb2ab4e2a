package verify

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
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

// listTree hashes files on every core while it is still walking, since a server's start waits for it.
func listTree(root string) ([]byte, error) {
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
				node.state, node.err = hashFile(root+"/"+node.path, sum, buffer)
			}
		})
	}
	nodes, err := walkTree(root, "", nil, files)
	close(files)
	workers.Wait()
	if err != nil {
		return nil, err
	}
	listing := []byte(listingHeader)
	for _, node := range nodes {
		if node.err != nil {
			return nil, node.err
		}
		listing = strconv.AppendQuoteToASCII(listing, node.path)
		listing = append(append(append(listing, '\t'), node.state...), '\n')
	}
	return listing, nil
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
			node.state = "folder"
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
		state += " dangling"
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

// compareTree names the first way in which a folder differs from a listing.
func compareTree(root string, want []byte) error {
	if !bytes.HasPrefix(want, []byte(listingHeader)) {
		return errors.New("the record of its files is damaged, or was written by a newer trust")
	}
	got, err := listTree(root)
	if err != nil || bytes.Equal(got, want) {
		return err
	}
	recorded, found := indexListing(want), indexListing(got)
	for _, listing := range [][]byte{got, want} {
		for line := range strings.Lines(string(listing[len(listingHeader):])) {
			switch path, _, _ := strings.Cut(line, "\t"); {
			case recorded[path] == "":
				return fmt.Errorf("%s was added", path)
			case found[path] == "":
				return fmt.Errorf("%s was removed", path)
			case found[path] != recorded[path]:
				return fmt.Errorf("%s was changed", path)
			}
		}
	}
	return errors.New("the record of its files is damaged")
}

func indexListing(listing []byte) map[string]string {
	states := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, state, _ := strings.Cut(line, "\t")
		states[path] = state
	}
	return states
}
