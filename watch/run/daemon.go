package run

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/term"
)

// daemonArgs keeps an agent's full-screen interface from handing its work to a shared server, which would be
// outside the seal and would run on through a pause.
func (r *session) daemonArgs(ctx context.Context, program string) []string {
	flag := r.agent.Internal.Launch.NoDaemonFlag
	if flag == "" || r.wrapped || r.elsewhere != "" || slices.Contains(r.argv, flag) ||
		!slices.Contains(r.agent.Internal.Launch.NoDaemonIn, r.subcommand) || !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	// Releases from before the server reject the flag. If we cannot tell, it is safer to pass it.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	help := exec.CommandContext(ctx, program, "--help")
	help.Dir, help.WaitDelay = nowhere(r.cwd), time.Second
	if out, err := help.Output(); err == nil && !bytes.Contains(out, []byte(flag)) {
		return nil
	}
	return []string{flag}
}

// nowhere is a folder with no project config.
func nowhere(cwd string) string { return filepath.VolumeName(cwd) + string(filepath.Separator) }
