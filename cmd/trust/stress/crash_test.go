//go:build stress && linux

package stress

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trustgate/trustgate/internal/dev/testtool"
)

var (
	kills = flag.Int("kills", 100, "how many times each command is killed")
	seed  = flag.Uint64("seed", 1, "the seed for the moments of the kills")
)

func TestKills(t *testing.T) {
	for _, c := range changes {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			next := c.setUp(d)
			random := rand.New(rand.NewPCG(*seed, 0))
			var duration time.Duration
			rounds, landed, stored := 0, 0, 0
			for ; landed < *kills; rounds++ {
				if rounds >= 3**kills {
					t.Fatalf("only %d of %d kills came before the command had finished", landed, rounds)
				}
				// The machine's load shifts, so the duration is measured again now and then.
				if rounds%10 == 0 {
					whole, start := next(), time.Now()
					d.want(0, whole.args...)
					if duration = time.Since(start); !whole.stored() {
						t.Fatal("a run that was left alone stored nothing")
					}
				}
				try := next()
				killed := d.killAfter(time.Duration(random.Float64()*float64(duration)), try.args)
				d.want(0, "log", "--verify")
				switch isStored := try.stored(); {
				case killed && isStored:
					landed, stored = landed+1, stored+1
				case killed:
					landed++
				case !isStored:
					t.Fatal("the command succeeded and stored nothing")
				}
			}
			if stored == landed {
				t.Fatal("no kill came before the change was stored")
			}
			last := next()
			if d.want(0, last.args...); !last.stored() {
				t.Fatal("the command does not recover")
			}
			for _, dir := range []string{d.repo, d.home} {
				d.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
					if err == nil && (strings.HasPrefix(entry.Name(), ".tmp-trust-") || strings.HasPrefix(entry.Name(), "trust-scratch-")) {
						t.Errorf("%s is left", path)
					}
					return err
				}))
			}
			t.Logf("%d of %d kills came before the end, %d of them after the change was stored", landed, rounds, stored)
		})
	}
}

// killAfter kills trust and all that it started, and reports whether it was still running.
func (d *desk) killAfter(delay time.Duration, args []string) bool {
	command := d.command(args...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	d.must(command.Start())
	time.Sleep(delay)
	// Until Wait, the group's number cannot pass to another process.
	d.must(syscall.Kill(-command.Process.Pid, syscall.SIGKILL))
	err := command.Wait()
	killed := command.ProcessState.Sys().(syscall.WaitStatus).Signaled()
	if !killed && err != nil {
		d.Fatalf("trust %v, after earlier kills: %v", args, err)
	}
	return killed
}

// TestFullDisk gives each command ever more room, from none, until it succeeds.
func TestFullDisk(t *testing.T) {
	const inside, page = "STRESS_SMALL_DISK", 4096
	disk := os.Getenv(inside)
	if disk == "" {
		d := newDesk(t)
		d.wrapper = []string{testtool.Need(t, "bwrap"), "--dev-bind", "/", "/", "--die-with-parent", "--size", fmt.Sprint(32 << 20), "--tmpfs", d.home}
		self, err := os.Executable()
		d.must(err)
		command := d.command()
		command.Args = slices.Concat(d.wrapper, []string{self, "-test.v", "-test.run=^TestFullDisk$", "-bin", *binDir})
		command.Env = append(os.Environ(), inside+"="+d.home)
		out, err := command.CombinedOutput()
		t.Log(string(out))
		d.must(err)
		return
	}
	for _, c := range changes {
		t.Run(c.name, func(t *testing.T) {
			d := newDesk(t)
			d.home, d.repo = filepath.Join(disk, c.name, "home"), filepath.Join(disk, c.name, "repo")
			d.env = append(d.env, "HOME="+d.home)
			d.must(os.MkdirAll(d.home, 0o700))
			d.write(".git/HEAD", "")
			next, ballast := c.setUp(d), filepath.Join(disk, "ballast")
			defer func() { _ = os.Remove(ballast) }()
			for free, refused := 0, 0; ; free, refused = free+1+free/2, refused+1 {
				try := next()
				var room syscall.Statfs_t
				d.must(syscall.Statfs(disk, &room))
				d.must(os.WriteFile(ballast, make([]byte, (int(room.Bavail)-free)*page), 0o600))
				code, out := d.try(try.args...)
				d.want(0, "log", "--verify")
				stored := try.stored()
				d.must(os.Remove(ballast))
				if code == 0 && stored && refused > 0 {
					t.Logf("refused %d times, and succeeded with %d KiB free", refused, free*page>>10)
					return
				}
				// npm may fail without a word.
				if code != 2 || !strings.Contains(strings.ToLower(out), "no space left") && !strings.Contains(out, "npm: exit status") {
					t.Fatalf("with %d pages free: exit %d, stored %t\n%s", free, code, stored, out)
				}
			}
		})
	}
}

func TestReadOnlyState(t *testing.T) {
	for _, c := range changes {
		t.Run(c.name, func(t *testing.T) {
			d := newDesk(t)
			try := c.setUp(d)()
			frozen := filepath.Join(d.home, ".local/state/trust")
			if c.name == "lock" {
				frozen = d.repo
			}
			d.wrapper = []string{testtool.Need(t, "bwrap"), "--dev-bind", "/", "/", "--die-with-parent", "--ro-bind", frozen, frozen}
			if out := d.want(2, try.args...); !strings.Contains(out, "read-only file system") {
				t.Errorf("the cause is not named:\n%s", out)
			}
			if d.want(0, "log", "--verify"); try.stored() {
				t.Fatal("the change counts, although it was refused")
			}
			d.wrapper = nil
			if d.want(0, try.args...); !try.stored() {
				t.Fatal("the command does not recover")
			}
		})
	}
}
