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
// When `trust check` (without --json) or `trust hook` allows an approved workspace, it records each question that it
// put to the system, with a hash of the answer: contents, modes, listings, absent names, links, variables, receipts
// and lists. The next one asks them all again, and searches the tree again. If every answer is the same, it skips
// parsing and judging.
//
//   - A record holds for one build, one checkout and one set of options. It ends after an hour, or when a state
//     lapses or a list expires.
//   - Nothing is repeated by the Go API, `run`, `watch` or `--expect`, under machine-wide allowlists, or outside
//     Linux.
//   - Code that decides must read through `internal/inputs`, `statefile.Read` or the snapshot. The linter refuses
//     other ways, and a test compares repeats with whole decisions.
//
// Under machine-wide allowlists a user could write the record, which is why nothing is repeated there.
package repeat
