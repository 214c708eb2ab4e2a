package reach

import (
	"strings"
	"testing"
)

// Each line differs from a covered one by one way to load more code.
func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		line  string
		files files
		// because is part of a reason, or empty for a covered result.
		because string
	}{
		{`echo "$(date)" | tr a b; git status -s; jq -r .a; sed -n 's/a/b/p'; awk '{print $1}'; find . -name a`, files{}, ""},
		{`git commit -m a`, files{}, "git commit"},
		{`git -c core.pager=./x log`, files{}, "git -c"},
		{`sed 's/a/b/e'`, files{}, "sed"},
		{`sed -e p -e '1e ./x'`, files{}, "sed"},
		{`awk '{system($1)}'`, files{}, "awk"},
		{`awk '{print | "sh"}'`, files{}, "awk"},
		{`find . -exec sh {} +`, files{}, "find"},
		{`sort "$(cat options)"`, files{}, "sort"},
		{`frobnicate`, files{}, "frobnicate"},
		{`f() { echo; }; f`, files{}, ""},
		{`f() { command f; }; f`, files{}, "runs f"},
		{`f() { "$@"; }; f make`, files{}, "works out a command"},
		{`. ./lib.sh; f`, files{"lib.sh": "f() { :; }"}, ""},
		{`sh lib.sh; f`, files{"lib.sh": "f() { :; }"}, "runs f"},
		{`S=a.sh; sh $S`, files{"a.sh": ""}, ""},
		{`S=a.sh; read S; sh $S`, files{"a.sh": ""}, "works out a command"},
		{`S=a.sh; f() { sh $S; }; S=b.sh; f`, files{"a.sh": "", "b.sh": ""}, "works out a command"},
		{`S=a.sh; . ./lib.sh; sh $S`, files{"a.sh": "", "lib.sh": "S=b.sh"}, "works out a command"},
		{`S=a; S+=.sh; sh $S`, files{"a": "", ".sh": ""}, "works out a command"},
		{`C=; while :; do $C; C=make; done`, files{}, "works out a command"},
		{`sh "${PICK:-a.sh}"`, files{"a.sh": ""}, "works out a command"},
		{`sh "${CLAUDE_PROJECT_DIR:-.}/s/a.sh" "$(cat)"`, files{"s/a.sh": `D="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"; . "$D/b.sh"`, "s/b.sh": ""}, ""},
		{`sh "$(cd s && cat name)"`, files{"s/name": ""}, "s"},
		{`cd "$(cat where)"; sh a.sh`, files{"a.sh": ""}, "working folder"},
		{`cd "$(cat where)"; sh "$CLAUDE_PROJECT_DIR/a.sh"`, files{"a.sh": ""}, ""},
		{`for i in 1 2; do sh a.sh; cd s; done`, files{"a.sh": "", "s/a.sh": ""}, "working folder"},
		{`sh missing.sh`, files{}, ""},
		{`node inspect a.js`, files{"a.js": ""}, "cannot be found"},
		{`node a.js`, files{"a.js": "require('./missing.js')"}, "cannot be found"},
		{`cp data a.sh; sh a.sh`, files{"a.sh": "", "data": ""}, "may be written"},
		{`cat data > a.sh; sh a.sh`, files{"a.sh": "", "data": ""}, "may be written"},
		{`cat data | sh`, files{"data": ""}, "as input"},
		{`sh /tmp/a.sh; ~/bin/tool`, files{}, "outside the workspace"},
		{`PATH=$HOME/bin:/usr/bin:$PATH; ls`, files{}, ""},
		{`PATH=./bin:$PATH; ls`, files{}, "sets PATH"},
		{`export $(cat list); ls`, files{}, "sets variables"},
		{`BASH_ENV=x bash a.sh`, files{"a.sh": ""}, "sets BASH_ENV"},
		{`trap 'rm -f "$t"' EXIT; trap - INT; while IFS= read -r l; do echo "$l"; done`, files{}, ""},
		{`trap make EXIT`, files{}, "make"},
		{`timeout 5 env A=1 sh a.sh; xargs -n1 basename`, files{"a.sh": ""}, ""},
		{`xargs sh a.sh`, files{"a.sh": ""}, "words that it reads"},
		{`env -v make`, files{}, "-v"},
		{`./a`, files{"a": "#!/usr/bin/env bash\necho"}, ""},
		{`./a`, files{"a": "#!/usr/bin/env -S uv run\n"}, "uv"},
		{`./a.py`, files{"a.py": "make\n"}, "make"},
		{`./a`, files{"a": "\x7fELF\x00"}, "cannot be read"},
		{`ruby a.rb`, files{"a.rb": ""}, "language"},
		{`node --test`, files{}, "--test"},

		{`npm run a`, files{"package.json": `{"scripts": {"a": "node a.js"}}`, "a.js": ""}, ""},
		{`npm run a`, files{"package.json": `{"scripts": {"a": "node a.js"}}`, "a.js": "", "node_modules/.bin/node": ""}, "takes the place"},
		{`npm run a`, files{"package.json": `{"scripts": {"a": "jest"}}`}, "jest"},
		{`npm run a -- x`, files{"package.json": `{"scripts": {"a": "true"}}`}, "npm run"},
		{`npm install`, files{"package.json": `{"scripts": {"install": "true"}}`}, "npm install"},
		{`pnpm run a`, files{"package.json": `{"scripts": {"a": "true"}}`, ".npmrc": ""}, ".npmrc"},
		{`npx -y server@1.0.0 --port 1 .`, files{}, ""},
		{`npx -y server@1.0.0 --storage-state s.json`, files{"s.json": ""}, ""},
		{`npx -y server@1.0.0 --plugin a.js`, files{"a.js": ""}, "gives a.js"},
		{`npx -y server@1.0.0`, files{"server.config.js": ""}, "gives server.config.js"},
		{`npx -y prettier@3.0.0`, files{}, "prettier"},
		{`sh a.sh`, files{"a.sh": "npx -y server@1.0.0"}, "not pinned"},
		{`docker run -i image:1`, files{}, ""},
		{`docker run -v .:/w image:1`, files{}, "container"},

		{`node a.js`, files{"a.js": "// we require eval here\nconst s = 'import(x)', r = /'/g, n = (1) / 2; require('./b'); require('./c.json')\n" +
			"if (require.main === module) module.exports = `${s}`", "b.js": "import fs from 'node:fs'", "c.json": ""}, ""},
		{`node a.js`, files{"a.js": "const {execSync} = require('child_process'); /a/.exec(s); execSync('git status', {encoding: 'utf8'})"}, ""},
		{`node a.js`, files{"a.js": "import * as cp from 'node:child_process'; cp.spawnSync('sh', ['b.sh', name])", "b.sh": ""}, ""},
		{`tsx a.ts`, files{"a.ts": "import type {A} from 'types'\nclass B { constructor(a: A) {} }"}, ""},
		{`node a.js`, files{"a.js": "import 'zod'"}, "imports zod"},
		{`node a.js`, files{"a.js": "require(name)"}, "a.js:1 works out"},
		{`node a.js`, files{"a.js": "require('./b' + name)", "b.js": ""}, "works out"},
		{`node a.js`, files{"a.js": "\n`${eval(x)}`"}, "a.js:2 uses eval"},
		{`node a.js`, files{"a.js": "if (a) /'/.test(b); eval(x) // '"}, "uses eval"},
		{`node a.js`, files{"a.js": "{} /'/; eval(x) // '"}, "syntax"},
		{`node a.js`, files{"a.js": "// a\u2028eval(x)"}, "a.js"},
		{`node a.js`, files{"a.js": `\u0065val(x)`}, "syntax"},
		{`node a.js`, files{"a.js": "const r = require; r(x)"}, "uses require"},
		{`node a.js`, files{"a.js": "module.constructor._load(x)"}, "uses module"},
		{`node a.js`, files{"a.js": "f['constructor'](x)()"}, "uses constructor"},
		{`node a.js`, files{"a.js": "const {exec: run} = require('child_process'); run(x)"}, "child_process"},
		{`node a.js`, files{"a.js": "const {exec} = require('child_process'); promisify(exec)(x)"}, "uses exec"},
		{`node a.js`, files{"a.js": "require('child_process').execSync('ls', {env})"}, "options"},
		{`node a.js`, files{"a.js": "require('child_process').execSync(`ls ${x}`)"}, "works out a command"},
		{`node a.js`, files{"a.js": "process.env.PATH = x; require('child_process').execSync('ls')"}, "changes the variables"},
		{`node a.js`, files{"a.js": "require('./b.txt')", "b.txt": ""}, "not followed"},

		{`python3 s/a.py`, files{"s/a.py": "'''exec this'''\nimport json, os, b\nfrom p.q import r\nre.compile(f'{x!r:>{w}}') # eval\nos.environ.get('A')",
			"s/b.py": "import subprocess\nsubprocess.run(['git', 'add', name], check=True)", "s/p/__init__.py": "", "s/p/q.py": ""}, ""},
		{`python3 a.py`, files{"a.py": "import yaml"}, "imports yaml"},
		{`python3 a.py`, files{"a.py": "if x: import pickle"}, "imports pickle"},
		{`python3 a.py`, files{"a.py": "f'{exec(x)}'"}, "uses exec"},
		{`python3 a.py`, files{"a.py": "import sys\nsys.path.append(x)"}, "a.py:2 uses sys.path"},
		{`python3 a.py`, files{"a.py": "from os import system as s"}, "os.system"},
		{`python3 a.py`, files{"a.py": "import os as o"}, "uses os"},
		{`python3 a.py`, files{"a.py": "import os\ngetattr(os, x)"}, "getattr"},
		{`python3 a.py`, files{"a.py": "# coding: utf-7\n"}, "encoding"},
		{`python3 a.py`, files{"a.py": "import subprocess\nsubprocess.run(['ls'] + x)"}, "works out a command"},
		{`python3 a.py`, files{"a.py": "import subprocess\nsubprocess.run(['sh', 'b.sh'], cwd=d)", "b.sh": ""}, "working folder"},
		{`python3 -m pytest`, files{}, "pytest"},
	} {
		result := follow(t, workspace(t, c.files), c.line)
		if got := strings.Join(result.OpenBecause, "; "); !strings.Contains(got, c.because) || c.because == "" && got != "" {
			t.Errorf("%s with %q\n is open because %q, want %q", c.line, c.files, got, c.because)
		}
	}
}

func TestARoamingHookIsCoveredOnlyFromAKnownFolder(t *testing.T) {
	place := workspace(t, files{"a.sh": "", "b.sh": "sh a.sh", "package.json": `{"scripts": {"a": "sh a.sh"}}`})
	for line, open := range map[string]bool{
		`sh a.sh`:                             true,
		`npm run a`:                           true,
		`sh "$PWD/a.sh"`:                      true,
		`python3 -c 'import json'`:            true,
		`sh "$CLAUDE_PROJECT_DIR/b.sh"`:       true,
		`(cd "$CLAUDE_PROJECT_DIR"); sh a.sh`: true,
		`test -f x && cd "$CLAUDE_PROJECT_DIR"; sh a.sh`: true,
		`sh "$CLAUDE_PROJECT_DIR/a.sh"`:                  false,
		`cd "$CLAUDE_PROJECT_DIR" && sh b.sh`:            false,
		`cd "$CLAUDE_PROJECT_DIR" || exit; npm run a`:    false,
	} {
		follower := newFollower(t, place)
		follower.Roams()
		follower.Shell(line)
		if reasons := follower.Result().OpenBecause; len(reasons) > 0 != open {
			t.Errorf("%s is open because %q", line, reasons)
		}
	}
}

func TestAllowRules(t *testing.T) {
	for pattern, want := range map[string]bool{
		"ls *": false, "git log *": false, "git status": false, "cat *": false, "gh pr view *": false, "/bin/ls": false,
		"*": true, "git *": true, "git commit *": true, "npm run lint": true, "./ls": true, "find *": true, "sed *": true, "l*": true,
		"ls; make": true, "xargs *": true, "frobnicate": true,
	} {
		if RunsProjectCode(pattern) != want {
			t.Errorf("%s runs project code: %v", pattern, !want)
		}
	}
}

func TestOnlyAnIdleRuleOfAMakefileIsLeftOut(t *testing.T) {
	const base = ".PHONY: lint\nlint: style\n\techo ok\nstyle:\n\techo style\n"
	for _, c := range []struct {
		line, before, after string
		counts              bool
	}{
		{"make lint", base, base + "\n# Docs.\n.PHONY: docs\ndocs: lint ## Build them\n\t$(TOOL) docs\n", false},
		{"make", base + "docs:\n\ta\n", base + "docs:\n\tb\n", false},
		{"make lint", base, strings.Replace(base, "echo style", "echo other", 1), true},
		{"make lint", base, base + "lint: docs\ndocs:\n\ta\n", true},
		{"make lint", base, base + "docs: $(shell a)\n", true},
		{"make lint", base, base + "Makefile:\n\ta\n", true},
		{"make lint", base, base + "Makefile.sh:\n\ta\n", true},
		{"make lint", base, base + "%:\n\ta\n", true},
		{"make lint", base, base + "docs:\n\ta\nSHELL = ./x\n", true},
		{"make lint", base, base + "docs:\n\ta \\\\\nSHELL = ./x\n", true},
		{"make", base, "docs:\n\ta\n" + base, true},
		{"make lint; make docs", base, base + "docs:\n\ta\n", true},
		{"make $GOAL", base, base + "docs:\n\ta\n", true},
		{"make lint", base + "lint: $(MORE)\n", base + "lint: $(MORE)\ndocs:\n\ta\n", true},
		{"make lint", "lint:\n\t$(MAKE) docs\n", "lint:\n\t$(MAKE) docs\ndocs:\n\ta\n", true},
		{"make lint", "include x.mk\n" + base, "include x.mk\n" + base + "docs:\n\ta\n", true},
	} {
		sum := func(text string) string {
			return follow(t, workspace(t, files{"Makefile": text}), c.line).Covers[0].Sum
		}
		if changed := sum(c.before) != sum(c.after); changed != c.counts {
			t.Errorf("%s: %q to %q changes the digest: %v", c.line, c.before, c.after, changed)
		}
	}
}
