// Bench measures trust beside its peers with hyperfine, and prints each figure as a ratio from one run.
//
// It needs hyperfine, direnv, git and GNU time. Its argument is the folder that holds the built commands.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type bench struct {
	dir string
	env []string
	// inside, if set, is the start of a command line that runs the rest.
	inside []string
	// prepare, if set, is run before each timed command.
	prepare string
	// exitCode is what each timed command must end with.
	exitCode int
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: bench BIN_DIR [typical|lists|large|scale|diff|states|advisories]...")
	}
	bin, err := filepath.Abs(os.Args[1])
	must(err)
	dir, err := os.MkdirTemp("", "trust-bench")
	must(err)
	defer func() { must(os.RemoveAll(dir)) }()
	b := &bench{dir: dir, env: []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, "home"),
		"GIT_AUTHOR_NAME=bench", "GIT_AUTHOR_EMAIL=bench@example.com", "GIT_COMMITTER_NAME=bench", "GIT_COMMITTER_EMAIL=bench@example.com"}}
	write(filepath.Join(dir, "home"), userConfig())
	for _, part := range []struct {
		name string
		run  func()
	}{
		{"typical", b.typical}, {"lists", b.lists}, {"large", b.large}, {"scale", b.scale}, {"diff", b.diff},
		{"states", b.states}, {"advisories", b.advisories},
	} {
		if len(os.Args) == 2 || slices.Contains(os.Args[2:], part.name) {
			part.run()
		}
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) command(dir string, argv ...string) *exec.Cmd {
	command := exec.Command("env", slices.Concat(b.inside, argv)...)
	command.Dir, command.Env = dir, b.env
	return command
}

func (b *bench) run(dir string, argv ...string) []byte {
	command := b.command(dir, argv...)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		log.Fatalf("%v: %v\n%s%s", argv, err, output, &stderr)
	}
	return output
}

// repository writes an approved git repository.
func (b *bench) repository(name string, content files) string {
	dir := filepath.Join(b.dir, name)
	write(dir, content)
	b.run(dir, "git", "init", "-q")
	b.approve(dir)
	return dir
}

func (b *bench) commit(dir string) {
	b.run(dir, "git", "add", "-A")
	b.run(dir, "git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "-qm", "All")
}

func (b *bench) approve(dir string) {
	// An exit code of 1 only says that review is needed.
	output, _ := b.command(dir, "trust", "check", "--json").Output()
	var report struct{ Digest string }
	must(json.Unmarshal(output, &report))
	b.run(dir, "trust", "approve", "--digest", report.Digest, "--allow-unpinned")
}

// medians times commands in turn, in several short rounds so that a slow spell hits them all, in milliseconds.
func (b *bench) medians(dir string, runs int, commands ...string) []float64 {
	const rounds = 10
	export := filepath.Join(b.dir, "times.json")
	argv := []string{"hyperfine", "-N", "--ignore-failure", "--warmup", "2", "--runs", strconv.Itoa(runs / rounds), "--export-json", export}
	if b.prepare != "" {
		argv = append(argv, "--prepare", b.prepare)
	}
	b.run(dir, append(argv, slices.Repeat(commands, rounds)...)...)
	data, err := os.ReadFile(export)
	must(err)
	var result struct {
		Results []struct {
			Times     []float64
			ExitCodes []int `json:"exit_codes"`
		}
	}
	must(json.Unmarshal(data, &result))
	times := make([][]float64, len(commands))
	for i, round := range result.Results {
		if slices.ContainsFunc(round.ExitCodes, func(code int) bool { return code != b.exitCode }) {
			log.Fatalf("%s ended with %v", commands[i%len(commands)], round.ExitCodes)
		}
		times[i%len(commands)] = append(times[i%len(commands)], round.Times...)
	}
	medians := make([]float64, len(commands))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = 1000 * times[i][len(times[i])/2]
	}
	return medians
}

// megabytes is the peak memory of one check. GNU time starts it, since a child of ours would count our own.
func (b *bench) megabytes(dir, check string) float64 {
	if b.prepare != "" {
		b.run(dir, strings.Fields(b.prepare)...)
	}
	file := filepath.Join(b.dir, "memory")
	command := b.command(dir, append([]string{"time", "--quiet", "--format", "%M", "--output", file}, strings.Fields(check)...)...)
	if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != b.exitCode {
		log.Fatalf("%s: %s\n%s", check, command.ProcessState, output)
	}
	text, err := os.ReadFile(file)
	must(err)
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	must(err)
	return kibibytes * 1024 / 1e6
}

// besideDirenv writes a typical repository, and returns a bench in which direnv has nothing to do there.
func (b *bench) besideDirenv(name string, more files) (dir string, idle *bench) {
	content := sources(190, 30).with(typicalConfig()).with(more)
	content[".envrc"] = "export BENCH=1\n"
	dir = b.repository(name, content)
	b.run(dir, "direnv", "allow")
	var loaded map[string]string
	must(json.Unmarshal(b.run(dir, "direnv", "export", "json"), &loaded))
	idle = b.with()
	for name, value := range loaded {
		idle.env = append(idle.env, name+"="+value)
	}
	if output := idle.run(dir, "direnv", "export", "bash"); len(output) > 0 {
		log.Fatalf("direnv is not idle: %s", output)
	}
	return dir, idle
}

func (b *bench) typical() {
	dir, idle := b.besideDirenv("typical", nil)
	times := idle.medians(dir, 1000, "direnv export bash", "trust check", "trust version", "trust check --json")
	fmt.Printf("typical: trust check   %.2f times an idle direnv (%.2f ms against %.2f ms); starting alone takes %.2f times\n",
		times[1]/times[0], times[1], times[0], times[2]/times[0])
	fmt.Printf("typical: with --json   %.2f times (%.2f ms)\n", times[3]/times[0], times[3])

	// Both go through a shell, which gives the hook its event.
	event := filepath.Join(b.dir, "event.json")
	must(os.WriteFile(event, fmt.Appendf(nil, `{"session_id": "s", "cwd": %q, "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}}`, dir), 0o600))
	fed := func(command string) string { return fmt.Sprintf("sh -c 'exec %s <%s'", command, event) }
	times = idle.medians(dir, 1000, fed("direnv export bash"), fed("trust hook claude"), "sh -c :")
	fmt.Printf("typical: trust hook    %.2f times an idle direnv (%.2f ms against %.2f ms, each less %.2f ms for its shell)\n",
		(times[1]-times[2])/(times[0]-times[2]), times[1]-times[2], times[0]-times[2], times[2])

	times = idle.withoutRepeats().medians(dir, 500, "direnv export bash", "trust check")
	fmt.Printf("typical: a first check %.2f times an idle direnv (%.2f ms against %.2f ms)\n", times[1]/times[0], times[1], times[0])
}

// withoutRepeats returns a bench in which no check finds an earlier one's record.
func (b *bench) withoutRepeats() *bench {
	first := b.with()
	first.prepare = "rm -rf " + filepath.Join(b.dir, "home", ".local", "state", "trust", "repeats")
	return first
}

const check = "trust check --json"

func (b *bench) large() {
	content := sources(100_000, 10_000).with(typicalConfig())
	const nested = "src/d99/d9999/AGENTS.md"
	content[nested] = "Nested.\n"
	dir := b.repository("large", content)
	b.commit(dir)
	if !strings.Contains(string(b.run(dir, "trust", "check", "--json")), nested) {
		log.Fatal("the nested instruction file was missed")
	}
	for i, b := range []*bench{b.withoutRepeats(), b} {
		times := b.medians(dir, 30, "git status --porcelain", check)
		fmt.Printf("large:   %s check   %.2f times git status (%.0f ms against %.0f ms), %.0f MB\n",
			[]string{"a first", "a later"}[i], times[1]/times[0], times[1], times[0], b.megabytes(dir, check))
	}
}

func (b *bench) scale() {
	for _, dimension := range []struct {
		name    string
		size    int
		content func(n int) files
	}{
		{"files", 5000, func(n int) files { return sources(n, n/10) }},
		{"items", 300, manyItems},
		{"rules", 300, func(n int) files { return manyRules(n, "") }},
	} {
		var dirs []string
		for _, n := range []int{dimension.size, 10 * dimension.size} {
			dirs = append(dirs, b.repository(fmt.Sprint(dimension.name, n), dimension.content(n)))
			if dimension.name == "rules" {
				// Every rule is narrowed after approval, so each check has to prove that.
				write(dirs[len(dirs)-1], manyRules(n, " --dry-run"))
			}
		}
		first := b.withoutRepeats()
		times := first.medians(b.dir, 50, check+" "+dirs[0], check+" "+dirs[1])
		fmt.Printf("scale:   a first check, %d to %d %s   %.1f times the time (%.0f ms to %.0f ms), %.1f times the memory\n", dimension.size, 10*dimension.size,
			dimension.name, times[1]/times[0], times[0], times[1], first.megabytes(dirs[1], check)/first.megabytes(dirs[0], check))
	}

	dir := filepath.Join(b.dir, "receipts")
	write(dir, typicalConfig())
	var commands []string
	for _, others := range []int{30, 300} {
		state := fmt.Sprint("XDG_STATE_HOME=", filepath.Join(b.dir, fmt.Sprint("state", others)))
		scoped := b.with(state)
		scoped.approve(dir)
		for i := range others {
			other := filepath.Join(b.dir, "others", strconv.Itoa(i))
			write(other, files{"AGENTS.md": strconv.Itoa(i)})
			scoped.approve(other)
		}
		commands = append(commands, "env "+state+" trust check")
	}
	times := b.medians(dir, 300, commands...)
	fmt.Printf("scale:   30 to 300 receipts   %.2f times the time\n", times[1]/times[0])
}
