//go:build linux || darwin

package process

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Terminal is the controlling terminal. Questions go there, so that the standard streams stay the program's.
type Terminal struct {
	fd int
	// initial holds the settings that the shell gave us.
	initial unix.Termios
}

// OpenTerminal returns the controlling terminal, or nil if there is none.
func OpenTerminal() *Terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		_ = unix.Close(fd)
		return nil
	}
	return &Terminal{fd, *settings}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Foreground reports whether our own process group has the terminal.
func (t *Terminal) Foreground() bool { return t.owner() == unix.Getpgrp() }

// CanAsk reports whether someone is there to answer. A program that runs us with every stream redirected
// may be drawing on the terminal itself.
func (t *Terminal) CanAsk() bool {
	return t != nil && t.Foreground() && (isTerminal(os.Stdin) || isTerminal(os.Stderr))
}

func (t *Terminal) owner() int {
	group, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return int(int32(group))
}

func (t *Terminal) give(group int) { _ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group) }

func (t *Terminal) Write(p []byte) (int, error) {
	for written := 0; written < len(p); {
		n, err := unix.Write(t.fd, p[written:])
		if err != nil && err != unix.EINTR {
			return written, err
		}
		written += max(n, 0)
	}
	return len(p), nil
}

// Read returns a line, as the terminal itself edits it. It is for questions before the program starts.
func (t *Terminal) Read(p []byte) (int, error) {
	for {
		n, err := unix.Read(t.fd, p)
		switch {
		case err == unix.EINTR:
		case n <= 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

func (t *Terminal) print(s string) { _, _ = t.Write([]byte(s)) }

// DropInput discards what has been typed, or pushed into the terminal, and not yet read.
func (t *Terminal) DropInput() {
	if t == nil || !t.Foreground() {
		return
	}
	if settings, err := unix.IoctlGetTermios(t.fd, getTermios); err == nil {
		_ = unix.IoctlSetTermios(t.fd, setTermiosAndFlush, settings)
	}
}

// isFullScreen guesses from the settings, since a terminal cannot be relied on to say what it shows.
func (t *Terminal) isFullScreen(now *unix.Termios) bool {
	return now.Lflag&unix.ICANON == 0 && now.Lflag != t.initial.Lflag
}

const (
	// plainText ends a half-written sequence, a held frame, a scroll region, colours and a line-drawing
	// character set, and shows the cursor. Any of them could hide a question.
	plainText = "\x18\x1b\\\x1b[?2026l\x1b7\x1b[r\x1b8\x1b[0m\x1b(B\x0f\x1b[?7h\x1b[?25h"
	// plainInput turns off mouse, focus and theme reports, bracketed paste and extended keys.
	plainInput = "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?2031l\x1b[<99u\x1b[>4;0m"
	// mainScreen saves the cursor first, or it would jump on a terminal that is on its main screen already.
	mainScreen = "\x1b7\x1b[?1049l"
	clear      = "\x1b[H\x1b[2J"
)

// recover undoes what a program that was killed, or crashed, has left on.
func (t *Terminal) recover() {
	now, err := unix.IoctlGetTermios(t.fd, getTermios)
	if err != nil || now.Lflag == t.initial.Lflag {
		return
	}
	if t.isFullScreen(now) {
		t.print(plainText + plainInput + mainScreen + plainInput + "\r\n")
		// Reports that are already on their way would land in the shell's command line.
		time.Sleep(50 * time.Millisecond)
	}
	_ = unix.IoctlSetTermios(t.fd, setTermiosAndFlush, &t.initial)
}

// Prompt is the terminal while a question is on it.
type Prompt struct {
	*Terminal
	job        *Job
	before     unix.Termios
	fullScreen bool
	keys       keyReader
}

// Prompt takes the terminal from a paused job. It returns nil if there is nobody to ask.
func (j *Job) Prompt() *Prompt {
	j.endRedraw()
	if j.takeBack(); !j.terminal.CanAsk() {
		return nil
	}
	t := j.terminal
	before, err := unix.IoctlGetTermios(t.fd, getTermios)
	if err != nil {
		return nil
	}
	p := &Prompt{Terminal: t, job: j, before: *before, fullScreen: t.isFullScreen(before)}
	// The program's mouse reports stay on, since we could not know which to turn back on. So we edit
	// the line ourselves, and leave them out.
	settings := t.initial
	settings.Lflag &^= unix.ICANON | unix.ECHO | unix.ISIG
	settings.Oflag |= unix.OPOST | unix.ONLCR
	settings.Cc[unix.VMIN], settings.Cc[unix.VTIME] = 1, 0
	_ = unix.IoctlSetTermios(t.fd, setTermiosAndFlush, &settings)
	t.print(plainText)
	if p.fullScreen {
		// Scrolling keeps the text of a program that draws on the main screen. Alternate screens do not nest.
		rows := 24
		if size, err := unix.IoctlGetWinsize(t.fd, unix.TIOCGWINSZ); err == nil {
			rows = int(size.Row)
		}
		t.print("\x1b[>0u\x1b[999;1H" + strings.Repeat("\n", rows) + clear)
	} else {
		t.print("\n")
	}
	return p
}

// Close gives the terminal its earlier settings.
func (p *Prompt) Close() {
	if p.fullScreen {
		p.print("\x1b[<u" + clear + "\x1b[?25l")
	}
	_ = unix.IoctlSetTermios(p.fd, setTermiosAndFlush, &p.before)
}

// Redraw makes a resumed full-screen program paint again. Some do so only when the size really changes.
func (p *Prompt) Redraw() {
	size, err := unix.IoctlGetWinsize(p.fd, unix.TIOCGWINSZ)
	if !p.fullScreen || err != nil || size.Col < 2 {
		return
	}
	narrow := *size
	narrow.Col--
	_ = unix.IoctlSetWinsize(p.fd, unix.TIOCSWINSZ, &narrow)
	stop, done := make(chan struct{}), make(chan struct{})
	p.job.endRedraw = sync.OnceFunc(func() {
		close(stop)
		<-done
	})
	go func() {
		defer close(done)
		awaitRest(p.job.pid, stop)
		// The user may have resized the window meanwhile.
		if now, err := unix.IoctlGetWinsize(p.fd, unix.TIOCGWINSZ); err == nil && *now == narrow {
			_ = unix.IoctlSetWinsize(p.fd, unix.TIOCSWINSZ, size)
		}
	}()
}

// awaitRest returns once a process group has been idle for long enough to have noticed a resize.
// On a loaded machine, no fixed delay would do.
func awaitRest(group int, stop <-chan struct{}) {
	const step, rest, longest = 50 * time.Millisecond, 500 * time.Millisecond, 20 * time.Second
	giveUp := time.After(longest)
	for idle := time.Duration(0); idle < rest; {
		select {
		case <-stop:
			return
		case <-giveUp:
			return
		case <-time.After(step):
		}
		if !slices.ContainsFunc(processes(), func(p member) bool { return p.group == group && p.busy }) {
			idle += step
		}
	}
}
