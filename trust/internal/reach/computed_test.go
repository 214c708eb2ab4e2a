package reach

import (
	"strings"
	"testing"
)

// The scripts are in h, and each workspace also holds decoys, which none of them runs.
func TestCodeThatAScriptReachesByAComputedName(t *testing.T) {
	interpreters := map[string]string{"js": "node", "py": "python3", "rb": "ruby", "lua": "lua", "pl": "perl", "sh": "sh", "ps1": "pwsh -File"}
	for _, c := range []struct{ ending, script, want string }{
		{"js", `require(path.join(__dirname, 'lib', 'x'))`, "h/lib/x.js"},
		{"js", `require(path.join(__dirname, '..', 'lib', 'x.js'))`, "lib/x.js"},
		{"js", `require(__dirname + '/x')`, "h/x.js"},
		{"js", "require(`${__dirname}/x`)", "h/x.js"},
		{"js", "import(`./rules/${name}.js`)", "h/rules/x.js h/rules/y.js"},
		{"js", `const p = './x'; require(p); fs.readFileSync('./data.db')`, "h/x.js"},
		{"js", `for (const f of names) require(path.join(dir, f))`, ""},
		{"js", `await import(pathToFileURL(join(root, 'dist', 'x.js')).href)`, "dist/x.js"},
		{"js", `const load = createRequire(import.meta.url); load('./x')`, "h/x.js"},
		{"js", `const load = require; load('./x')`, "h/x.js"},
		{"js", `spawnSync('bash', [path.join(root, 'tools', 'x.sh')], {cwd})`, "tools/x.sh"},
		{"js", `spawn(process.execPath, ['tools/x'])`, "tools/x.js"},
		{"js", `execSync('git status && bin/x')`, "bin/x"},
		{"js", `execSync("make lint")`, "Makefile"},
		{"js", "await $`make ${target}`", "Makefile"},
		{"js", `Bun.spawn({ cmd: ["sh", "tools/x"] })`, "tools/x"},
		{"js", `cp.fork(path.join(__dirname, 'lib', 'x'))`, "h/lib/x.js"},
		{"js", `execSync(command)`, ""},
		{"js", `const script = path.join(root, 'tools', 'x.js'); spawn('node', [script])`, "tools/x.js"},
		{"js", `/a/.exec(text); fs.statSync(path.join(root, 'src', 'decoy.js')); console.log('make it so')`, ""},
		{"py", "d = Path(__file__).parent / 'lib'\nt = d/'say'\nsubprocess.run(['python', str(t / 'x.py')])", "h/lib/say/x.py"},
		{"py", `subprocess.run([sys.executable, os.path.join(root, "tools", "x.py")], check=True)`, "tools/x.py"},
		{"py", `subprocess.run(['python', '-m', 'tools.x'])`, "tools/x.py"},
		{"py", "from subprocess import run\nrun(['sh', 'tools/x'])", "tools/x"},
		{"py", `json.load(f); Path('src/decoy.py').exists()`, ""},
		{"py", `os.system(f"sh {root}/tools/x.sh")`, "tools/x.sh"},
		{"py", `importlib.import_module(f'rules.{name}')`, "h/rules/x.py"},
		{"py", `importlib.import_module(name)`, ""},
		{"py", `exec(open(name).read())`, ""},
		{"py", "lib = Path(__file__).parent / 'lib'\nsys.path.insert(\n0, str(lib))\nimport x", "h/lib/x.py"},
		{"py", "print(total / count, json.load(f), re.compile(x))\nsubprocess.run(['git', 'add', name])", ""},
		{"rb", `require File.expand_path('../lib/x', __dir__)`, "lib/x.rb"},
		{"rb", `load File.join(__dir__, 'lib', 'x.rb')`, "h/lib/x.rb"},
		{"lua", `local x = require('lib.x')`, "lib/x.lua"},
		{"pl", `use lib 'lib'; use X;`, ""},
		{"ps1", `. (Join-Path $PSScriptRoot 'lib' 'x.ps1')`, "h/lib/x.ps1"},
		{"sh", "if [ -n \"$A\" ]; then S=h/x; else S=h/y; fi\nbash $S", "h/x h/y"},
		{"sh", "case $1 in a) D=h/p;; b) D=h/q;; esac\nS=$D/run\nbash \"$S\"", "h/p/run h/q/run"},
		{"sh", "for d in p q; do sh h/$d/run; done", "h/p/run h/q/run"},
		{"sh", "for f in x.sh y.sh; do check \"$f\"; done; for f in p q; do sh < $f; done", "p q x.sh y.sh"},
		{"sh", "check() { sh \"$f\"; }; for f in x.sh y.sh; do check; done", "x.sh y.sh"},
		{"sh", "if a; then S=p; else S=q; fi; echo ./$S | sh", "p q"},
		{"sh", "if a; then S=x.sh; else S=y.sh; fi; for d in p q; do all+=(\"$d/z.sh\"); done; $1", "p/z.sh q/z.sh x.sh y.sh"},
		{"js", "spawn('tool', [" + strings.Repeat("'--option', ", 40) + "'tools/x'])", ""},
		{"js", "spawn('git', ['status']); await $`git diff`\n" + strings.Repeat("// more text\n", 40), ""},
		{"sh", "S=decoy; S=h/x; sh $S", "h/x"},
		{"sh", `for f in src/*.py; do ruff check "$f"; done; black src/decoy.py; tool -- tsc --noEmit src/*.js`, ""},
		{"sh", `eslint --fix src/*.js --config lint.js; pnpm exec prettier --plugin x.js --write src/decoy.js`, "lint.js x.js"},
		{"sh", `uv run --with ruff x.py`, "x.py"},
		{"sh", `make -f ci/rules; sh ~+/x`, "ci/rules x"},
		{"sh", `uv run -m app.x`, "app/x.py"},
		{"sh", `find d -type f -exec {} \;`, ""},
		{"sh", `find d -type f -exec wc {} \;`, ""},
		{"sh", `python -m uvicorn app.x:app`, "app/x.py"},
		{"sh", `fastmcp run x.py:server`, "x.py"},
		{"sh", `docker run -v "$PWD":/app:ro image node /app/tools/x.js`, "tools/x.js"},
		{"sh", `docker build .`, "Dockerfile"},
		{"sh", `uvx --from . server`, ""},
		{"sh", `java -cp out Main`, ""},
	} {
		script := "h/main." + c.ending
		if c.ending == "js" && c.want != "" {
			c.script = "load(require('child_process'))\n" + c.script
		}
		content := files{script: c.script, "decoy": "", "h/data.db": "", "src/decoy.js": "", "src/decoy.py": "", "lib/decoy.js": ""}
		for name := range strings.FieldsSeq(c.want) {
			content[name] = ""
		}
		result := follow(t, workspace(t, content), interpreters[c.ending]+" "+script)
		if got := coveredPaths(result, script); got != c.want || result.Problem != nil {
			t.Errorf("%s\n covers %s with problem %v\n want %s", c.script, got, result.Problem, c.want)
		}
	}
}
