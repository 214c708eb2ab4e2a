//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkWatch times the built command from the write of a file to its line of output. Run `make bench-watch`.
func BenchmarkWatch(b *testing.B) {
	for _, size := range []struct{ files, folders int }{{200, 20}, {100_000, 10_000}} {
		b.Run(fmt.Sprintf("files=%d", size.files), func(b *testing.B) { benchmarkWatch(b, size.files, size.folders) })
	}
}

func benchmarkWatch(b *testing.B, files, folders int) {
	repo, env := b.TempDir(), []string{"HOME=" + b.TempDir()}
	write := func(name, text string) {
		path := filepath.Join(repo, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	for i := range files {
		write(fmt.Sprintf("src/%d/%d/%d.go", i%folders/100, i%folders, i), "")
	}
	write(".git/HEAD", "ref: refs/heads/main\n")
	trust := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(b.Context(), filepath.Join(binDir, "trust"), args...)
		command.Dir, command.Env = repo, env
		return command
	}
	watcher := trust("watch")
	output, err := watcher.StdoutPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = watcher.Wait() })
	lines := bufio.NewScanner(output)
	expect := func(word string) {
		if !lines.Scan() || !strings.Contains(lines.Text(), word) {
			b.Fatalf("got %q, want %s", lines.Text(), word)
		}
	}
	expect("allow")

	var delays, checks []time.Duration
	for i := 0; b.Loop(); i++ {
		began := time.Now()
		// An edit, a new deep folder, and an editor's save by renaming.
		switch i % 3 {
		case 0:
			write(".mcp.json", fmt.Sprintf(`{"mcpServers":{"m":{"command":"echo","args":["%d"]}}}`, i))
		case 1:
			write(fmt.Sprintf("src/0/new/%d/deep/CLAUDE.md", i), "Be brief.\n")
		case 2:
			write("saved", fmt.Sprintln("Rule", i))
			_ = os.Rename(filepath.Join(repo, "saved"), filepath.Join(repo, "CLAUDE.md"))
		}
		expect("review")
		delays = append(delays, time.Since(began))
		time.Sleep(300 * time.Millisecond)
		// One `trust check` in the same run shows how much of the delay is the decision itself.
		began = time.Now()
		_ = trust("check").Run()
		checks = append(checks, time.Since(began))
	}

	const idle = 5 * time.Second
	before := cpuTime(watcher.Process.Pid)
	time.Sleep(idle)
	idleCPU := cpuTime(watcher.Process.Pid) - before

	// The next line after a build must be for the change that follows it.
	for i := range 10_000 {
		write(fmt.Sprintf("build/%d/%d.o", i/100, i), "x")
	}
	if err := os.Rename(filepath.Join(repo, ".mcp.json"), filepath.Join(repo, "unused")); err != nil {
		b.Fatal(err)
	}
	if expect("review"); strings.Contains(lines.Text(), ".mcp.json") {
		b.Fatalf("the build caused the line %q", lines.Text())
	}

	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", watcher.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	if _, err := fmt.Sscan(peak, &kilobytes); err != nil {
		b.Fatal(err)
	}
	slices.Sort(delays)
	slices.Sort(checks)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "worst-ms")
	b.ReportMetric(checks[len(checks)/2].Seconds()*1000, "check-ms")
	b.ReportMetric(idleCPU.Seconds()*1000/idle.Seconds(), "idle-cpu-ms/s")
	b.ReportMetric(kilobytes/1000, "peak-MB")
}

// cpuTime sums the time that each thread of a process has run.
func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if len(threads) == 0 {
		panic("this kernel does not report the time that threads run")
	}
	for _, path := range threads {
		var nanoseconds int64
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		total += time.Duration(nanoseconds)
	}
	return total
}
