package reach

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// The scripts are in h, and each workspace also holds decoys, which none of them runs.
func TestCodeThatAScriptReachesByAComputedName(t *testing.T) {
	const computedPath, computedCommand = "works out a path", "works out a command"
	interpreters := map[string]string{"js": "node", "py": "python3", "rb": "ruby", "lua": "lua", "pl": "perl", "sh": "sh", "ps1": "pwsh -File"}
	for _, c := range []struct{ ending, script, want, note string }{
		{"js", `require(path.join(__dirname, 'lib', 'x'))`, "h/lib/x.js", computedPath},
		{"js", `require(path.join(__dirname, '..', 'lib', 'x.js'))`, "lib/x.js", computedPath},
		{"js", `require(__dirname + '/x')`, "h/x.js", computedPath},
		{"js", "require(`${__dirname}/x`)", "h/x.js", computedPath},
		{"js", "import(`./rules/${name}.js`)", "h/rules/x.js h/rules/y.js", computedPath},
		{"js", `const p = './x'; require(p); fs.readFileSync('./data.db')`, "h/x.js", computedPath},
		{"js", `for (const f of names) require(path.join(dir, f))`, "", computedPath},
		{"js", `await import(pathToFileURL(join(root, 'dist', 'x.js')).href)`, "dist/x.js", computedPath},
		{"js", `const load = createRequire(import.meta.url); load('./x')`, "h/x.js", computedPath},
		{"js", `const load = require; load('./x')`, "h/x.js", computedPath},
		{"js", `spawnSync('bash', [path.join(root, 'tools', 'x.sh')], {cwd})`, "tools/x.sh", ""},
		{"js", `spawn(process.execPath, ['tools/x'])`, "tools/x.js", ""},
		{"js", `execSync('git status && bin/x')`, "bin/x", ""},
		{"js", `execSync("make lint")`, "Makefile", "`make` can run more"},
		{"js", "await $`make ${target}`", "Makefile", "`make` can run more"},
		{"js", `Bun.spawn({ cmd: ["sh", "tools/x"] })`, "tools/x", ""},
		{"js", `cp.fork(path.join(__dirname, 'lib', 'x'))`, "h/lib/x.js", computedPath},
		{"js", `execSync(command)`, "", computedCommand},
		{"js", `const script = path.join(root, 'tools', 'x.js'); spawn('node', [script])`, "tools/x.js", computedPath},
		{"js", `/a/.exec(text); fs.statSync(path.join(root, 'src', 'decoy.js')); console.log('make it so')`, "", ""},
		{"py", "d = Path(__file__).parent / 'lib'\nt = d/'say'\nsubprocess.run(['python', str(t / 'x.py')])", "h/lib/say/x.py", computedPath},
		{"py", `subprocess.run([sys.executable, os.path.join(root, "tools", "x.py")], check=True)`, "tools/x.py", ""},
		{"py", `subprocess.run(['python', '-m', 'tools.x'])`, "tools/x.py", ""},
		{"py", "from subprocess import run\nrun(['sh', 'tools/x'])", "tools/x", ""},
		{"py", `json.load(f); Path('src/decoy.py').exists()`, "", ""},
		{"py", `os.system(f"sh {root}/tools/x.sh")`, "tools/x.sh", ""},
		{"py", `importlib.import_module(f'rules.{name}')`, "h/rules/x.py", computedPath},
		{"py", `importlib.import_module(name)`, "", computedPath},
		{"py", `exec(open(name).read())`, "", computedPath},
		{"py", "lib = Path(__file__).parent / 'lib'\nsys.path.insert(\n0, str(lib))\nimport x", "h/lib/x.py", ""},
		{"py", "print(total / count, json.load(f), re.compile(x))\nsubprocess.run(['git', 'add', name])", "", ""},
		{"rb", `require File.expand_path('../lib/x', __dir__)`, "lib/x.rb", computedPath},
		{"rb", `load File.join(__dir__, 'lib', 'x.rb')`, "h/lib/x.rb", computedPath},
		{"lua", `local x = require('lib.x')`, "lib/x.lua", ""},
		{"pl", `use lib 'lib'; use X;`, "", computedPath},
		{"ps1", `. (Join-Path $PSScriptRoot 'lib' 'x.ps1')`, "h/lib/x.ps1", ""},
		{"sh", "if [ -n \"$A\" ]; then S=h/x; else S=h/y; fi\nbash $S", "h/x h/y", ""},
		{"sh", "case $1 in a) D=h/p;; b) D=h/q;; esac\nS=$D/run\nbash \"$S\"", "h/p/run h/q/run", ""},
		{"sh", "for d in p q; do sh h/$d/run; done", "h/p/run h/q/run", ""},
		{"sh", "for f in x.sh y.sh; do check \"$f\"; done; for f in p q; do sh < $f; done", "p q x.sh y.sh", ""},
		{"sh", "check() { sh \"$f\"; }; for f in x.sh y.sh; do check; done", "x.sh y.sh", computedPath},
		{"sh", "if a; then S=p; else S=q; fi; echo ./$S | sh", "p q", ""},
		{"sh", "if a; then S=x.sh; else S=y.sh; fi; for d in p q; do all+=(\"$d/z.sh\"); done", "p/z.sh q/z.sh x.sh y.sh", ""},
		{"js", "spawn('tool', [" + strings.Repeat("'--option', ", 40) + "'tools/x'])", "", computedCommand},
		{"js", "spawn('git', ['status']); await $`git diff`\n" + strings.Repeat("// more text\n", 40), "", ""},
		{"sh", "S=decoy; S=h/x; sh $S", "h/x", ""},
		{"sh", `for f in src/*.py; do ruff check "$f"; done; black src/decoy.py; tool -- tsc --noEmit src/*.js`, "", ""},
		{"sh", `eslint --fix src/*.js --config lint.js; pnpm exec prettier --plugin x.js --write src/decoy.js`, "lint.js x.js", "can run more"},
		{"sh", `uv run --with ruff x.py`, "x.py", "can run more"},
		{"sh", `make -f ci/rules; sh ~+/x`, "ci/rules x", "`make` can run more"},
		{"sh", `uv run -m app.x`, "app/x.py", "`uv` can run more"},
		{"sh", `find d -type f -exec {} \;`, "", computedCommand},
		{"sh", `find d -type f -exec wc {} \;`, "", ""},
		{"sh", `python -m uvicorn app.x:app`, "app/x.py", ""},
		{"sh", `fastmcp run x.py:server`, "x.py", ""},
		{"sh", `docker run -v "$PWD":/app:ro image node /app/tools/x.js`, "tools/x.js", "downloads"},
		{"sh", `docker build .`, "Dockerfile", "`docker` can run more"},
		{"sh", `uvx --from . server`, "", "`uvx` can run more"},
		{"sh", `java -cp out Main`, "", "`java` can run more"},
	} {
		script := "h/main." + c.ending
		content := files{script: c.script, "decoy": "", "h/data.db": "", "src/decoy.js": "", "src/decoy.py": "", "lib/decoy.js": ""}
		for name := range strings.FieldsSeq(c.want) {
			content[name] = ""
		}
		result := follow(t, workspace(t, content), interpreters[c.ending]+" "+script)
		var got []string
		for _, cover := range result.Covers {
			if cover.Path != script && cover.Sum != Absent {
				got = append(got, cover.Path)
			}
		}
		notes := strings.Join(result.Notes, "; ")
		if strings.Join(slices.Compact(got), " ") != c.want || !strings.Contains(notes, c.note) || c.note == "" && notes != "" || result.Problem != nil {
			t.Errorf("%s\n covers %v with notes %q and problem %v\n want %s with note %q", c.script, got, notes, result.Problem, c.want, c.note)
		}
	}
}

func TestScriptsWithTheSameGapShareANote(t *testing.T) {
	notes := follow(t, workspace(t, files{"a.js": "require('./b'); spawn(x); spawn(y)", "b.js": "spawn(x)"}), "node a.js").Notes
	if want := "a.js works out a command as it runs, which may reach more than is covered; the same in 1 more"; !slices.Equal(notes, []string{want}) {
		t.Errorf("notes are %q", notes)
	}
}

func TestFoldersPastTheLimitLeaveANote(t *testing.T) {
	for count, want := range map[int]int{maxJoinedFolders: 0, maxJoinedFolders + 1: 1} {
		content := files{"a.js": "spawn('git')"}
		for i := range count {
			content[fmt.Sprintf("d%d/x", i)] = ""
			content["a.js"] += fmt.Sprintf("; join(root, 'd%d')", i)
		}
		if notes := follow(t, workspace(t, content), "node a.js").Notes; len(notes) != want {
			t.Errorf("%d folders give the notes %q", count, notes)
		}
	}
}

func TestABranchPastTheLimitOfValuesLeavesANote(t *testing.T) {
	notes := follow(t, workspace(t, files{}), "for s in a b c d e f g h i j k l; do sh $s; done").Notes
	if len(notes) != 1 || !strings.Contains(notes[0], "works out a path") {
		t.Errorf("notes are %q", notes)
	}
}
