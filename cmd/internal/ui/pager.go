package ui

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/safeenv"
	"github.com/trustgate/trustgate/internal/userdir"
)

// Page runs draw, and shows the result through the user's pager if it is taller than the terminal.
// The pager is never taken from the workspace at root, and is not started there.
func (s Screen) Page(root string, draw func(Screen)) {
	var text strings.Builder
	out := s.Out
	s.Out = &text
	draw(s)
	if s.Height == 0 || strings.Count(text.String(), "\n") < s.Height-1 || !page(root, text.String()) {
		_, _ = io.WriteString(out, text.String())
	}
}

// page reports whether a pager showed the text.
func page(root, text string) bool {
	dirs, err := userdir.Current()
	if err != nil {
		return false
	}
	// A tool such as direnv may have let the workspace set PAGER or LESSOPEN.
	workspace := safeenv.Of(dirs, root)
	env := workspace.ToolEnvironment(os.Environ())
	words := strings.Fields(cmp.Or(safeenv.Get(env, "PAGER"), "less"))
	if len(words) == 0 {
		return false
	}
	folder, name := filepath.Split(words[0])
	program, err := workspace.Look(name, cmp.Or(folder, safeenv.Get(env, "PATH")))
	if err != nil {
		return false
	}
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer terminal.Close()
	pager := exec.Command(program, words[1:]...)
	pager.Dir, pager.Stdin, pager.Stdout, pager.Stderr = "/", strings.NewReader(text), terminal, terminal
	// Colours pass, and the text stays on the screen for the question that follows.
	pager.Env = append(env, "LESS="+cmp.Or(safeenv.Get(env, "LESS"), "-FX")+" -R", "LESSSECURE=1")
	// Ctrl-C is the pager's while it runs.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	return pager.Run() == nil
}
