// Package repeat keeps an allow with all that it rested on, and tells whether that still reads the same.
//
// A record is repeats/XX below the state folder, where XX is the first byte of its key. So there are at most
// 256, and a new one may displace another's. Each is good for one build of trust, and may be deleted.
//
//	"trustgate repeat 1\n", the SHA-256 of the rest, then Record's fields in order
//
// A number is a varint, a time its Unix nanoseconds, and a text or a list begins with its length.
//
// # When an allow is repeated
//
// When `trust check` or `trust hook` allows an approved workspace, it records each question that it put to the system,
// with a hash of the answer: contents, modes, listings, absent names, links, variables, receipts and lists. The next
// one asks them all again, and searches the tree again. If every answer is the same, it skips parsing and judging.
//
//   - A record holds for one build, one checkout and one set of options. It ends after an hour, or when a state
//     lapses or a list expires.
//   - Nothing is repeated by the Go API, `run`, `exec`, `watch`, `--filtered` or `--expect`, or outside Linux. Nor is
//     an allow with an audit finding, which the log counts each time.
//   - The user can write a record. So under machine-wide allowlists a hook repeats nothing, since it is what holds the
//     user to them. `trust check` only reports, and still does.
//   - Code that decides must read through `internal/inputs`, `statefile.Read` or the snapshot. The linter refuses
//     other ways, and tests compare repeats with whole decisions.
//
// # Folders of a large tree
//
// Where an allow may be repeated, repeats/XX.folders keeps what the search found in each folder past the first 2,000
// entries. It is sealed as a record is, and holds the build and the search, then each path with its snapshot.Listed.
// A folder is listed again unless its device, inode and ctime are the same. That is relied on only for ext4, XFS, Btrfs
// and tmpfs, and for a folder that had not changed for two seconds.
package repeat
