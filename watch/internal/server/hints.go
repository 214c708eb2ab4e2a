package server

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/trustgate/trustgate/internal/hostport"
	"github.com/trustgate/trustgate/internal/private"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust"
)

// maxShown bounds the hints that one start of a program puts on the terminal.
const maxShown = 3

// hinter records what a confined program was refused, and tells the user how to grant it.
type hinter struct {
	plan  *Plan
	items []confinement
	// dir is the program's start folder. Read and write are what it may.
	dir         string
	read, write userdir.Paths

	mutex sync.Mutex
	told  map[[2]string]bool
}

func (p *Plan) hint(name string, refusal private.Refusal) string {
	return fmt.Sprintf("%s was refused %s. If you want to allow it: %s", name, refusal.Tried, safetext.Command(refusal.Cure(name, p.User)...))
}

func (h *hinter) refused(tried, kind, value string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.told[[2]string{kind, value}] || len(h.told) >= private.MaxRefusals {
		return
	}
	if h.told == nil {
		h.told = map[[2]string]bool{}
	}
	h.told[[2]string{kind, value}] = true
	refusal := private.Refusal{Tried: safetext.Redact(tried), Kind: kind, Value: safetext.Redact(value), At: time.Now().UTC()}
	for _, item := range h.items {
		_ = private.For(h.plan.Dirs, h.plan.Root, item.Server, item.Name).Record(refusal) // it is only a hint
		if len(h.told) > maxShown {
			continue
		}
		// The agent reads the program's streams, and a model that read the command could run it.
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			fmt.Fprint(terminal, "trust: "+safetext.Line(h.plan.hint(item.Name, refusal))+"\r\n")
			_ = terminal.Close()
		}
	}
}

func (h *hinter) refusedHost(target, grant hostport.Pattern) {
	switch {
	case grant == hostport.Pattern{}:
		h.refused("a name lookup or UDP past the proxy (a client must obey HTTPS_PROXY, which Node does from 22.21)", "host", trust.AnyHost)
	case target != grant:
		h.refused(fmt.Sprintf("a connection to %s, a name for the local address %s", target, grant.Host()), "host", grant.String())
	default:
		h.refused("a connection to "+target.String(), "host", grant.String())
	}
}

// deniedPath finds the path in the messages of Node, Python, shells and Go. Landlock tells nobody what it refuses.
var deniedPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:EACCES: p|P)ermission denied(?:, \w+|:) '([^'\\\n]+)'|([^\s'":]+)'?: [Pp]ermission denied`)
})

// refusedPath turns a message about a path into the grant that would cure it, if the sandbox can be the cause.
func (h *hinter) refusedPath(path string) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(h.dir, path)
	}
	path = userdir.Canonical(filepath.Clean(path))
	kind, place := "read", path
	for _, err := os.Lstat(place); err != nil && place != filepath.Dir(place); _, err = os.Lstat(place) {
		kind, place = "write", filepath.Dir(place)
	}
	if h.read.Has(path) {
		kind = "write"
	}
	if !h.write.Has(path) && h.plan.Dirs.Overlapping(place) == "" && (kind == "read" || !mayBeProgram(place)) {
		h.refused(kind+" access to "+path+", according to its error output", kind, place)
	}
}

// mayBeProgram reports whether a file is a script, a binary, or cannot be looked at. Failing to run one gives the same
// message as failing to write it, and the answer to a missing `chmod +x` must not be the right to rewrite code.
func mayBeProgram(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err != nil
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	start := make([]byte, 4)
	_, _ = file.Read(start)
	return string(start[:2]) == "#!" || string(start) == "\x7fELF" || filepath.Ext(path) == ".sh"
}

// watching returns a writer that looks for refused paths in what passes to w. A nil hinter looks for none.
func (h *hinter) watching(w io.Writer) io.Writer {
	if h == nil {
		return w
	}
	return &watcher{to: w, hints: h}
}

type watcher struct {
	to    io.Writer
	hints *hinter
	// tail is the end of the unfinished line, since a program may write a message in pieces.
	tail []byte
	// refused are the paths whose hints wait for the end of that line.
	refused []string
}

func (w *watcher) Write(data []byte) (int, error) {
	const maxPath, marker = 1024, "ermission denied"
	if bytes.Contains(data, []byte(marker)) {
		text := slices.Concat(w.tail, data)
		at := bytes.Index(text[len(w.tail):], []byte(marker)) + len(w.tail)
		for _, match := range deniedPath().FindAllSubmatch(text[max(0, at-maxPath):min(len(text), at+maxPath)], maxShown) {
			if len(w.refused) < maxShown {
				w.refused = append(w.refused, string(match[1])+string(match[2]))
			}
		}
	}
	// The program may share the terminal, so a hint goes between its lines.
	if len(w.tail) == 0 {
		w.tell()
	} else if bytes.IndexByte(data, '\n') >= 0 {
		defer w.tell()
	}
	w.tail = append(w.tail, data[max(0, len(data)-maxPath):]...)
	w.tail = slices.Clone(w.tail[max(len(w.tail)-maxPath, bytes.LastIndexByte(w.tail, '\n')+1):])
	return w.to.Write(data)
}

func (w *watcher) tell() {
	for _, path := range w.refused {
		w.hints.refusedPath(path)
	}
	w.refused = nil
}
