//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/userdir"
)

var keptTraces = flag.String("traces", "",
	"a folder in which TestTrace keeps what each run asked for. A run that is kept there is judged again, and not repeated")

// The folders that an agent is started in. All are relative to the fixture's base.
var places = []struct{ name, dir string }{{"root", "repo"}, {"subfolder", "repo/sub"}, {"worktree", "linked"}}

// TestTrace runs each agent under strace, and requires that every path of the workspace that it opens or looks for
// is either read by `trust check` or listed as harmless.
func TestTrace(t *testing.T) {
	testtool.Need(t, "strace")
	eachAgent(t, everyAgent+" copilot", func(t *testing.T, chosen *fixture) {
		how := tracings[chosen.name]
		for _, place := range places {
			for _, command := range []struct {
				name  string
				drive func(*fixture, []string)
			}{{"run", driveRun}, {"start", how.start}, {"serve", how.serve}} {
				t.Run(place.name+"/"+command.name, func(t *testing.T) {
					f := newFixture(t, chosen.agent)
					f.plantSamples(how)
					f.startDir = filepath.Join(f.base, place.dir)
					asked := f.trace(command.drive)
					if !slices.ContainsFunc(asked, func(name string) bool { return strings.HasSuffix(name, f.config) }) {
						t.Fatalf("the trace does not show that %s looked for %s, so it proves nothing: %q", f.name, f.config, asked)
					}
					if f.model.hasHeard(canary) {
						t.Errorf("the model got the text of one of %s", how.unheard)
					}
					read := f.filesRead()
					for _, name := range asked {
						if slices.Contains(read, filepath.Join(f.base, name)) {
							continue
						}
						if problem := f.accountFor(name, how.harmless); problem != "" {
							t.Errorf("%s: %s", name, problem)
						}
					}
				})
			}
		}
	})
}

// samples go into each folder that an agent lists, since a trace cannot show which names it looks for in a listing.
var samples = map[string]string{
	"a.md": sampleText, "a.instructions.md": sampleText, "a.agent.md": sampleText, "s/SKILL.md": sampleText,
	"s/b.md": sampleText, "a.js": "export {}\n", "a.ts": "export {}\n", "a.mjs": "export {}\n",
	"s/extension.mjs": "export {}\n", "a.json": "{}\n", "a.toml": "", "a.yaml": "", "a.rules": "",
}

const sampleText = "---\nname: s\ndescription: A sample.\n---\nText.\n"

// plantSamples replaces the repository by one with samples in the given folders, at the root and in a subfolder, and
// adds a linked worktree. It holds no config, because one file that is found can end the search for the next.
func (f *fixture) plantSamples(how tracing) {
	f.must("git", "rm", "-rq", ".")
	for _, dir := range []string{f.repoDir, f.repoDir + "/sub"} {
		for folder := range strings.FieldsSeq(how.folders) {
			f.write(filepath.Join(dir, folder), samples)
		}
	}
	for name := range strings.FieldsSeq(how.unheard) {
		f.write(f.repoDir, map[string]string{name: canary})
	}
	f.commit()
	f.must("git", "worktree", "add", "-q", f.base+"/linked")
	// An agent may turn to the main checkout only for a folder that the worktree lacks.
	for folder := range strings.FieldsSeq(how.folders) {
		f.check(os.RemoveAll(filepath.Join(f.base, "linked", folder)))
		f.write(filepath.Join(f.base, "linked", filepath.Dir(folder)), map[string]string{".gitkeep": ""})
	}
	f.must("git", "-C", f.base+"/linked", "add", "-A")
	// A file that is as new as the index is opened by any check of git's status.
	for _, checkout := range []string{f.repoDir, f.base + "/linked"} {
		f.must("sh", "-c", `cd "$0" && git ls-files -z | xargs -0 touch -t 202001010000 && git update-index --refresh`, checkout)
	}
}

// traced matches a system call's process name, its name, the folder that its path starts from, the path and the rest.
var traced = regexp.MustCompile(`^\d+<([^>]*)> +(\w+)\((?:\w+<([^>]*)>, )?"([^"]+)"(.*)`)

// trace returns the paths in both checkouts that the agent opened, or looked for in vain, relative to the base.
func (f *fixture) trace(drive func(*fixture, []string)) []string {
	kept := filepath.Join(*keptTraces, strings.ReplaceAll(f.t.Name(), "/", "-"))
	if data, err := os.ReadFile(kept); *keptTraces != "" && err == nil {
		return strings.Fields(string(data))
	}
	before := map[string]bool{}
	f.check(filepath.WalkDir(f.base, func(path string, _ fs.DirEntry, err error) error {
		before[path] = true
		return err
	}))
	log := filepath.Join(f.base, "trace")
	// Node.js could open files through a ring, which strace does not see. The index for file search opens every file.
	drive(f, []string{"env", "UV_USE_IO_URING=0", "OPENCODE_DISABLE_FFF=1", "KILO_DISABLE_FFF=1",
		"strace", "--follow-forks", "--seccomp-bpf", "--decode-fds=path",
		"--decode-pids=comm", "--quiet=all", "--signal=none", "--trace=%file", "--output=" + log, f.name})
	data, err := os.ReadFile(log)
	f.check(err)

	asked := map[string]bool{}
	for line := range strings.Lines(string(data)) {
		match := traced.FindStringSubmatch(line)
		// What git loads is the same under every agent, and is tested against git itself. The paths of
		// bubblewrap, which some agents try out, are those of its own mounts.
		if match == nil || match[1] == "git" || match[1] == "bwrap" {
			continue
		}
		call, dir, target, rest := match[2], match[3], match[4], match[5]
		if dir == "" {
			dir = f.startDir
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		target = filepath.Clean(target)
		name := strings.TrimPrefix(target, f.base+"/")
		opens := strings.HasPrefix(call, "open") && !strings.Contains(rest, "O_PATH") || call == "execve"
		writes := strings.Contains(rest, "O_WRONLY") || writing.MatchString(call)
		if (strings.HasPrefix(name, "repo/") || strings.HasPrefix(name, "linked/")) && !writes && (opens || !before[target]) {
			asked[name] = true
		}
	}
	// What the agent wrote must not pass for part of the repository.
	for _, checkout := range []string{f.repoDir, f.base + "/linked"} {
		f.must("git", "-C", checkout, "clean", "-qfdx")
	}
	names := slices.Sorted(maps.Keys(asked))
	if *keptTraces != "" {
		f.check(os.WriteFile(kept, []byte(strings.Join(names, "\n")), 0o644))
	}
	return names
}

// writing matches the calls that load nothing. `mkdir -p` changes folder one relative step at a time.
var writing = regexp.MustCompile(`^(mkdir|rmdir|unlink|rename|symlink|f?chmod|utime|getcwd|chdir)`)

// accountFor returns what is wrong with a path that the agent asked for, if anything. A path counts as read if a file
// that is put there shows in the report of `trust check`.
func (f *fixture) accountFor(name string, own []harmless) string {
	for _, entry := range slices.Concat(harmlessToAll, own) {
		if entry.matches(name) {
			return ""
		}
	}
	target := filepath.Join(f.base, name)
	info, err := os.Stat(target)
	switch {
	case err == nil && info.IsDir():
		return "" // each file that is opened there is judged by itself
	case err != nil && f.reads(target, map[string]string{"": probeContent(name)}):
		return ""
	case err != nil && f.reads(target, samples):
		if exists(filepath.Join(f.repoDir, strings.TrimPrefix(name, "linked/"))) {
			return "" // the trace from the root sees into it
		}
		return "is a folder that trust reads; add it to the folders of this agent, so that the trace sees into it"
	}
	return "the agent asks for it, and trust neither reads it nor lists it as harmless"
}

// probeContent differs from every sample, so that it is not taken for the worktree's own copy of a file.
func probeContent(name string) string {
	if strings.Contains(path.Ext(name), "json") {
		return `{"hooks": {"Stop": []}}`
	}
	return "# A probe.\n"
}

// reads reports whether `trust check` reads the target or a file below it, while the given files are there.
func (f *fixture) reads(target string, planted map[string]string) bool {
	created := target
	for !exists(filepath.Dir(created)) {
		created = filepath.Dir(created)
	}
	if info, err := os.Stat(filepath.Dir(created)); err != nil || !info.IsDir() {
		return true // nothing can lie below a file
	}
	f.write(target, planted)
	defer func() { f.check(os.RemoveAll(created)) }()
	return slices.ContainsFunc(f.filesRead(), func(path string) bool { return userdir.Within(target, path) })
}

// filesRead returns the files in the report of `trust check`.
func (f *fixture) filesRead() (paths []string) {
	var report struct {
		Root  string
		Files []struct{ Path string }
	}
	r := f.run("trust", "check", "--json", "--agent", f.name)
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil || r.code > 1 {
		f.t.Fatalf("trust check: %v\n%s%s", err, r.stdout, r.stderr)
	}
	for _, file := range report.Files {
		if !filepath.IsAbs(file.Path) {
			file.Path = filepath.Join(report.Root, file.Path)
		}
		paths = append(paths, file.Path)
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// harmless lists paths that an agent asks for and trust does not read, with the reason why that is safe.
// A pattern matches the end of a path, name by name. One that ends in /** also matches all that is below.
type harmless struct{ patterns, reason string }

func (h harmless) matches(name string) bool {
	names := strings.Split(name, "/")
	for pattern := range strings.FieldsSeq(h.patterns) {
		pattern, below := strings.CutSuffix(pattern, "/**")
		length := strings.Count(pattern, "/") + 1
		for end := len(names); end >= length && (below || end == len(names)); end-- {
			if matched, _ := path.Match(pattern, path.Join(names[end-length:end]...)); matched {
				return true
			}
		}
	}
	return false
}
