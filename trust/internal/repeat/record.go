package repeat

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/trustgate/trustgate/internal/inputs"
)

const magic = "trustgate repeat 1\n"

// Key stands for all that was known before the first fact: the build, the place and the options.
type Key [sha256.Size]byte

// Record is one allow.
type Record struct {
	Key Key
	// From and Until bound the time in which it holds.
	From, Until time.Time
	Allow
	Facts []inputs.Fact
}

func appendText(data []byte, text string) []byte {
	return append(binary.AppendVarint(data, int64(len(text))), text...)
}

func appendTexts(data []byte, texts []string) []byte {
	data = binary.AppendVarint(data, int64(len(texts)))
	for _, text := range texts {
		data = appendText(data, text)
	}
	return data
}

func (r *Record) encode() []byte {
	body := appendText(nil, string(r.Key[:]))
	for _, t := range []time.Time{r.From, r.Until, r.Approved} {
		body = binary.AppendVarint(body, t.UnixNano())
	}
	body = appendTexts(appendText(appendText(body, r.Digest), string(r.JSON)), r.Notices)
	body = binary.AppendVarint(body, int64(len(r.Facts)))
	for _, fact := range r.Facts {
		body = binary.AppendVarint(appendText(binary.AppendVarint(body, int64(fact.Kind)), fact.Subject), fact.Limit)
		body = appendText(appendText(body, string(fact.Answer[:])), fact.Failure)
	}
	return seal(body)
}

func seal(body []byte) []byte {
	sum := sha256.Sum256(body)
	return append(append([]byte(magic), sum[:]...), body...)
}

// unseal returns a decoder for the body, which has failed already if the checksum is wrong.
func unseal(data []byte) decoder {
	rest, found := bytes.CutPrefix(data, []byte(magic))
	if !found || len(rest) < sha256.Size || sha256.Sum256(rest[sha256.Size:]) != [sha256.Size]byte(rest) {
		return decoder{failed: true}
	}
	return decoder{rest: rest[sha256.Size:]}
}

// decode returns nil for anything but a whole record.
func decode(data []byte) *Record {
	d, r := unseal(data), &Record{}
	copy(r.Key[:], d.bytes())
	for _, t := range []*time.Time{&r.From, &r.Until, &r.Approved} {
		*t = time.Unix(0, d.number()).UTC()
	}
	r.Digest, r.JSON, r.Notices = string(d.bytes()), d.bytes(), d.texts()
	r.Facts = make([]inputs.Fact, d.length(sha256.Size))
	for i := range r.Facts {
		fact := &r.Facts[i]
		fact.Kind, fact.Subject, fact.Limit = inputs.Kind(d.number()), string(d.bytes()), d.number()
		copy(fact.Answer[:], d.bytes())
		fact.Failure = string(d.bytes())
	}
	if d.failed || len(d.rest) > 0 {
		return nil
	}
	return r
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() int64 {
	value, size := binary.Varint(d.rest)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return value
}

// length reads a count of things that each take at least size bytes.
func (d *decoder) length(size int) int {
	count := d.number()
	if count < 0 || count > int64(len(d.rest)/size) {
		d.failed = true
		return 0
	}
	return int(count)
}

func (d *decoder) texts() (texts []string) {
	for range d.length(1) {
		texts = append(texts, string(d.bytes()))
	}
	return texts
}

func (d *decoder) bytes() []byte {
	length := d.length(1)
	text := d.rest[:length]
	d.rest = d.rest[length:]
	return text
}
