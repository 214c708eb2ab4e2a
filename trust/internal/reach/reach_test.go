package reach

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trustgate/trustgate/internal/checking"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

type files map[string]string

func workspace(t testing.TB, content files) snapshot.Place {
	root := t.TempDir()
	content[".git/HEAD"] = ""
	for name, text := range content {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(text, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	place, err := snapshot.Locate(root)
	if err != nil {
		t.Fatal(err)
	}
	return place
}

func newFollower(t testing.TB, place snapshot.Place) *Follower {
	return New(snapshot.Open(t.Context(), place, nil, checking.Options{}).Workspace(), &Work{}, place.Start, nil)
}

func follow(t testing.TB, place snapshot.Place, line string) Result {
	follower := newFollower(t, place)
	follower.Shell(line)
	return follower.Result()
}

// coveredPaths lists what a result covers, but for one path. An absent file ends in ?.
func coveredPaths(result Result, except string) string {
	var paths []string
	for _, cover := range result.Covers {
		if cover.Sum == Absent && except == "" {
			paths = append(paths, cover.Path+"?")
		} else if cover.Sum != Absent && cover.Path != except {
			paths = append(paths, cover.Path)
		}
	}
	return strings.Join(slices.Compact(paths), " ")
}

func TestWhatACommandCovers(t *testing.T) {
	for _, c := range []struct {
		line  string
		files files
		// want lists the covered paths. An absent one ends in ?.
		want string
	}{
		{`sh "$CLAUDE_PROJECT_DIR"/s/a.sh`, files{"s/a.sh": `. "$(dirname "$0")/lib.sh"`, "s/lib.sh": "", "s/other.sh": ""}, "s/a.sh s/lib.sh"},
		{`"$(git rev-parse --show-toplevel)/a"`, files{"a": "#!/bin/bash\nD=$(cd \"$(dirname \"${BASH_SOURCE[0]}\")\" && pwd)\nsource $D/l/b", "l/b": ""}, "a l/b"},
		{`bash "${X:-.}/a.sh"`, files{"a.sh": `${0%/*}/b.sh; "$UNKNOWN/c.sh"`, "c.sh": ""}, "a.sh b.sh? c.sh"},
		{`cd s && env A=1 timeout 5 bash -eo pipefail a`, files{"s/a": "./b", "s/b": ""}, "s/a s/b"},
		{`sh -c 'bash -lc "./a.sh"'`, files{"a.sh": ""}, "a.sh"},
		{`cat a.txt | sh; sh < b.txt; eval "$(cat c.txt)"`, files{"a.txt": "./d.sh", "b.txt": "", "c.txt": "", "d.sh": ""}, "a.txt b.txt c.txt d.sh"},
		{`for f in hooks/*.sh; do . "$f"; done`, files{"hooks/a.sh": "", "hooks/b.md": ""}, "hooks/a.sh"},
		{`sh "hooks/$EVENT"; run-parts more; jq -f guard.jq`, files{"hooks/start": "", "more/a": "", "guard.jq": ""}, "guard.jq hooks/start more/a"},
		{`sh "$(pick)"`, files{}, ""},
		{"python3 - <<EOF\nimport helper\nEOF", files{"helper.py": ""}, "helper.py"},
		{`echo hi >> log.txt; git add a.js; test -f b.sh; server --db dev.db .`, files{"log.txt": "", "a.js": "", "b.sh": "", "dev.db": ""}, ""},
		{`server --config=c.json`, files{"c.json": ""}, "c.json"},
		{`./A.sh`, files{"a.sh": ""}, "A.sh? a.sh"},
		{`sh l/../a.sh`, files{"l": "-> x/y", "x/y/f": "", "x/a.sh": ""}, "x/a.sh"},
		{`sh out.sh`, files{"out.sh": "-> /etc/hostname"}, "out.sh"},
		{`sh ../elsewhere.sh`, files{}, ""},
		{`/usr/bin/env node -r ./pre s/main.js`, files{"pre.js": "", "s/main.js": "import a from './a.js'; require('../lib'); fs.readFileSync('./data.db'); import 'zod'",
			"s/a.ts": `export * from /* c */ "./gone"`, "lib/package.json": `{"main": "m.js"}`, "lib/m.js": "", "s/data.db": ""},
			"lib/m.js lib/package.json pre.js s/a.ts s/gone? s/main.js"},
		{`node a.js`, files{"a.js": "require('child_process').execSync(`bash ${root}/s/b.sh`)", "s/b.sh": ""}, "a.js s/b.sh"},
		{`NODE_OPTIONS='--require ./x.cjs' PATH=./bin:$PATH tool`, files{"x.cjs": "", "bin/tool": ""}, "bin/tool x.cjs"},
		{`python3 s/a.py`, files{"s/a.py": "import os, b\nfrom p.q import (\n r)\n", "s/b.py": "", "s/p/__init__.py": "", "s/p/q/r.py": "from .. import t",
			"s/p/t.py": "", "s/re.py": "", "s/unused.py": ""}, "s/a.py s/b.py s/p/__init__.py s/p/q/r.py s/p/t.py s/re.py"},
		{`python -m p`, files{"p/__main__.py": "", "p/__pycache__/__main__.a.pyc": "abcd\x00\x00\x00\x00", "p/__pycache__/__main__.b.pyc": "abcd\x01\x00\x00\x00"},
			"p/__main__.py p/__pycache__/__main__.b.pyc"},
		{`uv run --directory s python a.py`, files{"s/a.py": ""}, "s/a.py"},
		{`uv run serve`, files{"pyproject.toml": "[project.scripts]\nserve = 'p.a:main'\nother = 'p.b:main'", "src/p/a.py": "", "src/p/b.py": ""},
			"pyproject.toml src/p/a.py"},
		{`ruby a.rb`, files{"a.rb": "require_relative 'b'", "b.rb": ""}, "a.rb b.rb"},
		{`make test`, files{"Makefile": ""}, "Makefile"},
		{`go run ./x`, files{"x/main.go": "", "x/main_test.go": ""}, "x/main.go"},
		{`npm run lint`, files{"package.json": `{"scripts": {"prelint": "sh a.sh", "other": "sh b.sh"}}`, "a.sh": "", "b.sh": ""}, "a.sh package.json"},
		{`npx -y tool`, files{".npmrc": "node-options=--require ./x.js", "x.js": "", "node_modules/.bin/node": "", "package.json": "{}"}, ".npmrc node_modules/.bin/node x.js"},
		{`xargs npx prettier@3 --write; flock l uv run pytest`, files{"prettier.config.js": "", "conftest.py": "", "l": ""}, "conftest.py prettier.config.js"},
		{`make lint`, files{"Makefile": "S = s\nlint: style\n\t@sh $(S)/a.sh\nstyle:\n\t./b\nother:\n\tsh c.sh", "s/a.sh": "", "b": "", "c.sh": ""}, "Makefile b s/a.sh"},
		{`just lint`, files{"justfile": "s := 's'\nlint: style\n  sh {{s}}/a.sh\nstyle:\n  ./b\nother:\n  sh c.sh", "s/a.sh": "", "b": "", "c.sh": ""}, "b justfile s/a.sh"},
		{`npm -w p t; yarn workspace @a/q go`, files{"package.json": `{"workspaces": ["w/*"]}`, "w/p/package.json": `{"name": "p", "scripts": {"test": "sh a"}}`,
			"w/p/a": "", "w/q/package.json": `{"name": "@a/q", "scripts": {"go": "run-s 'go:*'", "go:b": "sh b"}}`, "w/q/b": ""},
			"w/p/a w/p/package.json w/q/b w/q/package.json"},
		{`tsx a.ts`, files{"a.ts": "import '@/b'; import '@a/p'", "tsconfig.json": `{"extends": "./base"}`, "base.json": `{"compilerOptions": {"paths": {"@/*": ["./s/*"]}}}`,
			"s/b.ts": "", "s/c.ts": "", "package.json": `{"workspaces": ["p"]}`, "p/package.json": `{"name": "@a/p", "main": "m.js"}`, "p/m.js": ""},
			"a.ts base.json p/m.js p/package.json s/b.ts"},
		{`go run ./x`, files{"go.mod": "module m", "x/a.go": `package a; import "m/y"`, "y/b.go": "", "z/c.go": ""}, "x/a.go y/b.go"},
		{`NAMED=src/a.py; sh g.sh src/a.py`, files{"g.sh": "for f in src/a.py; do echo $f; done", "src/a.py": ""}, "g.sh"},
		{`sh g.sh src/a.py`, files{"g.sh": `python3 "$1"`, "src/a.py": ""}, "g.sh src/a.py"},
		{`curl example.com | sh`, files{}, ""},
		{`zsh a.zsh`, files{"a.zsh": "source ./b.zsh\nfor x (a b) {\n", "b.zsh": ""}, "a.zsh b.zsh"},
	} {
		result := follow(t, workspace(t, c.files), c.line)
		if got := coveredPaths(result, ""); got != c.want || result.Problem != nil {
			t.Errorf("%s\n covers %s with problem %v\n want %s", c.line, got, result.Problem, c.want)
		}
	}
}

func TestOnlyWhatMattersInASharedFileCounts(t *testing.T) {
	for _, c := range []struct {
		line, file, before, after string
		counts                    bool
	}{
		{"npm run a", "package.json", `{"version": "1", "scripts": {"a": "true"}}`, `{"version": "2", "scripts": {"a": "true", "b": "x"}}`, false},
		{"npm run a", "package.json", `{"scripts": {"a": "true"}}`, `{"scripts": {"a": "true", "posta": "x"}}`, true},
		{"uv run a", "pyproject.toml", "[project]\nversion = '1'\nscripts.a = 'p:main'", "[project]\nversion = '2'\nscripts.a = 'p:main'", false},
		{"uv run a", "pyproject.toml", "[project]\nscripts.a = 'p:main'", "[project]\nscripts.a = 'p:other'", true},
		{"npx tool", "package.json", `{"name": "app"}`, `{"name": "tool", "bin": "x.js"}`, true},
		{". ./.env", ".env", "PASSWORD=old\n", "PASSWORD='new one'\n", false},
		{". ./.env", ".env", "PASSWORD=old\n", "PASSWORD=$(id)\n", true},
		{"node --env-file=.env", ".env", "NODE_OPTIONS=-a\n", "NODE_OPTIONS=-b\n", true},
	} {
		sums := func(text string) (all string) {
			for _, cover := range follow(t, workspace(t, files{c.file: text}), c.line).Covers {
				all += cover.Sum
			}
			return all
		}
		if changed := sums(c.before) != sums(c.after); changed != c.counts {
			t.Errorf("%s: %q to %q changes the digest: %v", c.line, c.before, c.after, changed)
		}
	}
}

func TestWhatCannotBeFollowedIsAProblem(t *testing.T) {
	for line, content := range map[string]files{
		"sh a.sh":                              {"a.sh": "-> a.sh"},
		"sh deep.sh":                           {"deep.sh": strings.Repeat("$(", 100_000)},
		"sh long.sh":                           {"long.sh": strings.Repeat("a|", 100_000) + "a"},
		strings.Repeat("env ", 100) + "./a.sh": {},
		`A='eval $A'; eval $A`:                 {},
	} {
		if follow(t, workspace(t, content), line).Problem == nil {
			t.Errorf("%.40s gives no problem", line)
		}
	}
}

// FuzzFollow checks that no command or script makes the follower fail, or read outside the workspace.
func FuzzFollow(f *testing.F) {
	f.Add(`cd s; X=$(dirname "$0") env node -e "require('./a')" ${X:-b} | python3 -c 'from . import a' <<E`)
	f.Add("if a; then S=b; fi; $S; require(join(d, `${x}`, 'a')); subprocess.run([sys.executable, d / f'{a}.py'], a=1)")
	place := workspace(f, files{"s/a.js": "import './a'", "a.py": "import a", "l": "-> ..", "package.json": `{"scripts": {"a": "npm run a"}}`})
	f.Fuzz(func(t *testing.T, text string) {
		follower := New(snapshot.Open(t.Context(), place, nil, checking.Options{}).Workspace(), &Work{}, place.Start, nil)
		follower.Shell(text)
		follower.Argv(strings.Split(text, " "))
		follower.Variable("PATH", text)
		for _, lang := range []language{javascript, python, windows, generic} {
			follower.add(func(w *walker) { w.source(text, lang, scope{script: filepath.Join(place.Root, "s", "a")}) })
		}
		readMakefile(text).withoutIdleRules([]string{"a"})
		readJustfile(text).reached([]string{defaultGoal})
		RunsProjectCode(text)
		for _, cover := range follower.Result().Covers {
			if cover.File != nil && cover.File.State == snapshot.Regular && !strings.HasPrefix(cover.File.Real, place.Root+string(filepath.Separator)) {
				t.Fatalf("read %s", cover.File.Real)
			}
		}
	})
}
