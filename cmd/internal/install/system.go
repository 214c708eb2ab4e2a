package install

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/userdir"
)

// A system install writes only below /etc: shims and the line that puts them on PATH, each agent's managed hooks
// and server rules, and a timer that syncs the machine's allowlists.

const (
	timerOwner = "timer"
	timerName  = "trustgate-sync.timer"
	// ownMarker is in every system file that is wholly ours and can hold a comment.
	ownMarker = "# Written by `trust install --system`."
)

// ForSystem returns the setup of the whole machine.
func (s Setup) ForSystem() (Setup, error) {
	if runtime.GOOS != "linux" {
		return s, fault.New(fault.Usage, "--system needs Linux; elsewhere, deploy the output of `trust allowlist export` with your device management")
	}
	return s.system(), nil
}

// system leaves out the administrator's own lists and manifests, which are not the machine's.
func (s Setup) system() Setup {
	root := s.Dirs.SystemRoot
	s.System, s.Dirs = true, userdir.Below("/nonexistent")
	s.Dirs.SystemRoot = root
	return s
}

func (s Setup) etc(path string) string {
	return filepath.Join(s.Dirs.SystemRoot, filepath.FromSlash(path))
}

// InstallSystem plans the gate for every user. With no names it covers each agent that has hooks, since users may
// install one later, and any other that is on PATH. Without serverRules it leaves those to the administrator.
func InstallSystem(s Setup, names []string, editShell, serverRules bool) (*Plan, error) {
	if err := s.checkProgram(); err != nil {
		return nil, err
	}
	p, chosen, err := newSystemPlan(s, names, false)
	if err != nil {
		return nil, err
	}
	p.record.HooksOnly = !serverRules
	for _, a := range chosen {
		if len(names) > 0 || a.changeHooks != nil || s.has(a) {
			err = errors.Join(err, p.changeSystemAgent(a))
		}
	}
	if err == nil {
		err = p.changeSystemFiles(editShell)
	}
	return p, unchanged(err)
}

// UninstallSystem plans the removal of what InstallSystem put in, for the named agents or for all.
func UninstallSystem(s Setup, names []string) (*Plan, error) {
	p, chosen, err := newSystemPlan(s, names, true)
	if err != nil {
		return nil, err
	}
	for _, a := range chosen {
		err = errors.Join(err, p.changeSystemAgent(a))
	}
	others := slices.ContainsFunc(slices.Collect(maps.Keys(p.record.Places)), func(owner string) bool { return owner != timerOwner })
	if err == nil && (len(names) == 0 || !others) {
		err = p.changeSystemFiles(true)
	}
	return p, unchanged(err)
}

// RefreshSystem brings the agents' server rules up to date with the machine's lists. It does nothing unless the
// caller is the administrator of a machine with a system install.
func RefreshSystem(s Setup) error {
	s = s.system()
	lock, err := os.OpenFile(filepath.Join(filepath.Dir(s.recordPath()), "lock"), os.O_RDWR, 0)
	if err != nil {
		return nil //nolint:nilerr // either there is no such install, or it is not ours to change
	}
	lock.Close()
	p, known, err := newSystemPlan(s, nil, false)
	if err != nil {
		return err
	}
	p.quiet, p.setup.Program = true, cmp.Or(p.record.Program, s.Program)
	for _, a := range known {
		if p.record.Places[a.name] != nil {
			p.owner = a.name
			err = errors.Join(err, p.changeManaged(a))
		}
	}
	if err != nil {
		return unchanged(err)
	}
	return p.Apply()
}

func unchanged(err error) error {
	if err == nil || fault.CodeOf(err) != fault.Other {
		return err
	}
	return fault.New(fault.UserConfig, "%w. Nothing was changed: fix that file, or name the other agents", err)
}

func newSystemPlan(s Setup, names []string, removing bool) (*Plan, []agent, error) {
	known, err := s.agents()
	if err != nil && !removing {
		return nil, nil, err
	}
	chosen, err := choose(known, names)
	if err != nil {
		return nil, nil, err
	}
	p, err := newPlan(s, removing)
	return p, chosen, err
}

// checkProgram refuses a program that a user could replace, since root's timer and every user's hooks run it.
func (s Setup) checkProgram() error {
	etc, err := os.Stat(s.Dirs.SystemRoot)
	if err != nil {
		return err
	}
	real := userdir.Canonical(s.Program)
	canReplace := func(path string) bool {
		if info, err := os.Lstat(path); err == nil {
			return othersCanReplace(info, etc)
		}
		// A sticky folder guards only the files that are already in it.
		folder, err := os.Stat(filepath.Dir(path))
		return err == nil && folder.Mode()&os.ModeSticky != 0
	}
	companion := filepath.Join(filepath.Dir(real), "trust-supply")
	for _, path := range []string{s.Program, real, companion, userdir.Canonical(companion)} {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if canReplace(path) {
				return fault.New(fault.Usage, "a user other than the administrator can change %s, and root would run what it holds; "+
					"copy trust and trust-supply to /usr/local/bin, and install from there", path)
			}
		}
	}
	return nil
}

func (p *Plan) changeSystemAgent(a agent) error {
	return p.changePlaces(a.name, []string{p.setup.Dirs.SystemRoot}, func(p *Plan, _ string) error {
		if err := p.changeShims(a); err != nil {
			return err
		}
		return p.changeManaged(a)
	})
}

func (p *Plan) changeSystemFiles(editShell bool) error {
	s := p.setup
	if !p.removing {
		p.record.Program = s.Program
	}
	own := func(path, what, content string) error {
		return p.changeOwnFile(s.etc(path), what, ownMarker, ownMarker+"\n"+content)
	}
	if p.owner = shellOwner; editShell {
		if err := own("profile.d/trustgate.sh", "the line "+s.PathCommand(false), s.PathCommand(false)+"\n"); err != nil {
			return err
		}
	}
	program := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(s.Program)
	return p.changePlaces(timerOwner, []string{s.Dirs.SystemRoot}, func(*Plan, string) error {
		return errors.Join(
			own("systemd/system/trustgate-sync.service", "a service that syncs the machine's allowlists", fmt.Sprintf(syncService, program)),
			own("systemd/system/"+timerName, "a timer that starts it every five minutes", syncTimer),
			own("systemd/system/timers.target.d/trustgate.conf", "the setting that enables the timer", "[Unit]\nWants="+timerName+"\n"),
		)
	})
}

const (
	// User=root gives the service root's home folder, where its log and its registry credentials are.
	syncService = `[Unit]
Description=Sync the trustgate allowlists that are due

[Service]
Type=oneshot
User=root
ExecStart="%s" allowlist sync --stale
`
	syncTimer = `[Unit]
Description=Sync the trustgate allowlists that are due

[Timer]
OnCalendar=*:0/5
RandomizedDelaySec=1min
Persistent=true
`
)

// switchTimer tells a running systemd of the change. Without that, it would take effect at the next boot.
func (p *Plan) switchTimer() {
	if !slices.ContainsFunc(p.Changes(), func(c Change) bool { return c.Agent == timerOwner }) {
		return
	}
	if !exists("/run/systemd/system") {
		if !p.removing {
			p.Warnings = append(p.Warnings, "systemd is not running here; unless it will be, run `trust allowlist sync --stale` as root from cron")
		}
		return
	}
	steps := [][]string{{"daemon-reload"}, {"start", timerName}}
	if p.removing {
		steps = [][]string{{"stop", timerName}, {"daemon-reload"}}
	}
	for _, step := range steps {
		if out, err := exec.Command("systemctl", append([]string{"--no-ask-password"}, step...)...).CombinedOutput(); err != nil {
			p.Warnings = append(p.Warnings, fmt.Sprintf("`systemctl %s` failed: %s", strings.Join(step, " "), cmp.Or(strings.TrimSpace(string(out)), err.Error())))
		}
	}
}

// makeReadableFolders creates folders that every user can enter, whatever the administrator's umask.
func makeReadableFolders(dir string) error {
	if exists(dir) {
		return nil
	}
	if err := makeReadableFolders(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}
