//go:build linux || darwin

package process

import (
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// quietTime is how long the keyboard must rest before the first answer counts. The user may be in the
// middle of a sentence for the program, and the terminal may still be answering its queries.
const quietTime = 500 * time.Millisecond

// Lines returns the prompt as a terminal whose reads give the lines that the user types. Ctrl-C and Ctrl-D give
// io.EOF. Once ctx has ended, reads give its error, and a half-typed line is forgotten.
func (p *Prompt) Lines(ctx context.Context) io.ReadWriter { return lines{p, ctx} }

type lines struct {
	*Prompt
	ctx context.Context
}

func (p lines) Read(out []byte) (int, error) {
	var input [256]byte
	for lastKey := time.Now(); len(p.keys.done) == 0; {
		if p.keys.ended {
			return 0, io.EOF
		}
		if err := p.ctx.Err(); err != nil {
			p.keys.line, p.keys.listening = nil, false
			return 0, err
		}
		p.keys.listening = p.keys.listening || time.Since(lastKey) >= quietTime
		// Not poll, which macOS does not offer for terminals.
		var readable unix.FdSet
		readable.Set(p.fd)
		wait := unix.NsecToTimeval(int64(100 * time.Millisecond))
		ready, err := unix.Select(p.fd+1, &readable, nil, nil, &wait)
		if err == nil && ready == 0 {
			p.keys.idle()
			continue
		}
		n := 0
		if err == nil {
			n, err = unix.Read(p.fd, input[:])
		}
		if err == unix.EINTR {
			continue
		}
		if n <= 0 {
			return 0, io.EOF
		}
		echo, typed := p.keys.feed(input[:n])
		if p.print(echo); typed {
			lastKey = time.Now()
		}
	}
	n := copy(out, p.keys.done)
	p.keys.done = p.keys.done[n:]
	return n, nil
}

// IsFatal reports whether a signal asks this process to end.
func IsFatal(s os.Signal) bool {
	return s == unix.SIGINT || s == unix.SIGQUIT || s == unix.SIGTERM || s == unix.SIGHUP
}

// keyReader edits a line from raw input. Mouse reports, pastes and replies to queries can hold any
// letter, so none of their bytes is taken for a key.
type keyReader struct {
	// Until listening is set, only Ctrl-C counts.
	listening  bool
	ended      bool
	line, done []byte
	sequence   []byte
	pasting    bool
}

const (
	escape  = 0x1b
	maxLine = 1024
)

// feed takes input, and returns what to echo and whether any of it came from the keyboard.
func (k *keyReader) feed(input []byte) (echo string, typed bool) {
	for _, b := range input {
		if b == 0x03 {
			k.ended = true
		}
		if k.ended {
			return echo + "\n", true
		}
		if b == escape || len(k.sequence) > 0 {
			k.continueSequence(b)
			continue
		}
		if typed = true; k.pasting || !k.listening {
			continue
		}
		switch {
		case b == '\r' || b == '\n':
			k.done, k.line = append(append(k.done, k.line...), '\n'), nil
			echo += "\n"
		case b == 0x04 && len(k.line) == 0:
			k.ended = true
		case (b == 0x7f || b == '\b') && len(k.line) > 0:
			k.line = k.line[:len(k.line)-1]
			echo += "\b \b"
		case b >= ' ' && b < 0x7f && len(k.line) < maxLine:
			k.line = append(k.line, b)
			echo += string(rune(b))
		}
	}
	return echo, typed
}

func (k *keyReader) continueSequence(b byte) {
	previous := byte(0)
	if n := len(k.sequence); n > 0 {
		previous = k.sequence[n-1]
		k.sequence = k.sequence[:min(n, maxLine)]
	}
	k.sequence = append(k.sequence, b)
	s := string(k.sequence)
	if len(s) < 2 {
		return
	}
	complete := true
	switch s[1] {
	case escape:
		k.sequence, complete = k.sequence[:1], false
	case '[':
		complete = len(s) > 2 && b >= '@' && b <= '~'
		// An old-style mouse report has three raw bytes after its final letter.
		if len(s) > 2 && s[2] == 'M' {
			complete = len(s) == 6
		}
	case 'O':
		complete = len(s) == 3
	case ']', 'P', '_', '^', 'X':
		complete = b == 0x07 || b == '\\' && previous == escape
	}
	if !complete {
		return
	}
	k.sequence = nil
	switch s[1:] {
	case "[200~", "[201~":
		k.pasting = s[1:] == "[200~"
	case "[99;5u", "[27;5;99~":
		// Ctrl-C, as the two protocols for extended keys send it.
		k.ended = true
	}
}

// idle is called when input pauses. A lone escape was then the Escape key.
func (k *keyReader) idle() {
	if len(k.sequence) == 1 {
		k.sequence = nil
	}
}
