package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// smallTree is the number of entries that a search lists before it turns to its memory.
	smallTree = 2000
	// settleTime is more than the coarsest step of a folder's change time. A folder that changed less long ago could
	// change again and keep its stamp.
	settleTime = 2 * time.Second
)

// Stamp tells a folder from any other, and from itself after an entry was added, removed or renamed. Changed is the
// ctime, which the kernel sets and which no file, archive or checkout can choose. The zero value matches nothing.
type Stamp struct {
	Device, Inode uint64
	Changed       int64
}

// Listed is what a search learnt from one folder.
type Listed struct {
	Stamp
	Entries int
	// Names are the entries that were searched for, and Folders those to search next.
	Names, Folders []string
}

// Recall returns the folders, by path, that [Snapshot.Remembered] gave for the same search.
type Recall func(search string) map[string]Listed

// memory lets a search of a large tree pass over the folders that have not changed since an earlier one.
type memory struct {
	search  string
	settled int64
	// earlier gives the device whose stamps can be trusted, or 0, and what was listed before.
	earlier func() (device uint64, listed map[string]Listed)
	// now holds the folders of this search that have a stamp. Fresh counts those that had to be listed.
	now   map[string]Listed
	fresh int
}

func (w *walk) newMemory(recall Recall, began time.Time) *memory {
	m := &memory{settled: began.Add(-settleTime).UnixNano()}
	// A small tree never gets this far.
	m.earlier = sync.OnceValues(func() (uint64, map[string]Listed) {
		device := stampedDevice(w.start)
		if device == 0 {
			return 0, nil
		}
		m.search = fmt.Sprintf("%q %q %q %q", w.start, slices.Sorted(maps.Keys(w.names)), w.endings, w.patterns)
		return device, recall(m.search)
	})
	return m
}

// recall returns an earlier listing of a folder that still has the same stamp.
func (m *memory) recall(dir string) (Listed, bool) {
	_, earlier := m.earlier()
	listed, known := earlier[dir]
	return listed, known && listed.Stamp != Stamp{} && listed.Stamp == stampOf(dir)
}

// keep notes a folder for the next search, if its stamp can be trusted.
func (m *memory) keep(dir string, result scanned) {
	device, earlier := m.earlier()
	if result.err != nil || device == 0 || result.Device != device || result.Changed >= m.settled {
		return
	}
	if m.now == nil {
		m.now = make(map[string]Listed, len(earlier))
	}
	if m.now[dir] = result.Listed; !result.recalled {
		m.fresh++
	}
}

// Remembered returns what the search of the tree would have the next one recall. It returns nil unless that saves
// enough to repay storing it.
func (s *Snapshot) Remembered() (search string, listed map[string]Listed) {
	const leastGain = 100
	s.walk.done.Wait()
	m := s.walk.memory
	if m == nil || m.fresh < leastGain+len(m.now)/10 {
		return "", nil
	}
	return m.search, m.now
}
