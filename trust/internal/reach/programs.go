package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// language decides how a script's references are found.
type language string

const (
	shell      language = "shell"
	windows    language = "windows"
	javascript language = "javascript"
	python     language = "python"
	// generic languages are searched for string literals that name files.
	generic language = "generic"
)

// role says what a program does with the workspace. The zero value is a program that we know nothing of.
type role uint8

const (
	// harmless programs load no code from the workspace.
	harmless role = iota + 1
	// A wrapper starts the command among its arguments.
	wrapper
	// An interpreter runs the script or the text that it is given.
	interpreter
	// A checker obeys its config, and only looks at the sources that it is given.
	checker
	// A runner obeys its config, and can run any of the project.
	runner
	// A packageManager runs the scripts of package.json.
	packageManager
)

// program is one row of the table.
type program struct {
	role     role
	language language
	// followed is true for a wrapper or an interpreter whose every way to load code is followed.
	followed bool
	// configs are patterns for the files that it obeys, in its working folder and above.
	configs string
	// unless reports whether the arguments make a harmless program run something after all.
	unless func(args []string) bool
	// writes is true if a harmless program may write to the files that it is given.
	writes bool

	// The first release did not know a later program, nor laterConfigs.
	later        bool
	laterConfigs string
}

// programOf is the table of programs. Some rows depend on a subcommand. Launchers have their own in package lockfile.
func programOf(name string, args []string) program {
	switch name {
	case "echo", "printf", "test", "[", "true", "false", ":", "exit", "return", "cat", "head", "tail", "grep", "egrep", "wc", "ls",
		"stat", "touch", "rm", "mkdir", "rmdir", "chmod", "basename", "dirname", "realpath", "readlink", "cut", "tr", "uniq", "diff",
		"cmp", "date", "sleep", "which", "type", "read", "set", "unset", "shift", "base64", "sha256sum", "shasum", "gofmt", "shellcheck":
		return program{role: harmless}
	case "tee":
		return program{role: harmless, writes: true}
	case "git":
		return program{role: harmless, unless: gitRuns}
	case "gh":
		return program{role: harmless, unless: ghRuns}
	case "jq":
		return program{role: harmless, unless: jqLoads}
	case "rg":
		return program{role: harmless, unless: mayHaveOption("--pre --hostname-bin")}
	case "sort":
		return program{role: harmless, unless: mayHaveOption("--co")}
	case "cd", "pushd", "popd", "pwd", "break", "continue", "wait", "kill", "umask", "ulimit", "shopt", "getopts", "disown", "eval", "trap",
		"fgrep", "seq", "expr", "paste", "comm", "join", "nl", "tac", "rev", "fold", "column", "od", "xxd", "cksum", "md5sum", "md5",
		"sha1sum", "sha512sum", "mktemp", "du", "df", "file", "tree", "uname", "hostname", "whoami", "id", "printenv", "nproc", "ps",
		"pgrep", "tput", "uuidgen", "logger", "curl", "afplay", "paplay", "aplay", "say", "notify-send", "pbcopy":
		return program{role: harmless, later: true}
	case "cp", "mv", "ln":
		return program{role: harmless, later: true, writes: true}
	case "mapfile", "readarray":
		return program{role: harmless, later: true, unless: mayHaveOption("-C -tC")}
	case "find":
		return program{role: harmless, later: true, unless: mayHaveOption("-exec -ok")}
	case "sed":
		return program{role: harmless, later: true, unless: sedRuns}
	case "awk", "gawk", "mawk":
		return program{role: harmless, later: true, unless: awkRuns}

	case "env", "exec", "command", "builtin", "nohup", "time", "timeout", "nice", "xargs", "stdbuf", "setsid":
		return program{role: wrapper, followed: true}
	case "sudo", "cross-env", "call", "start", "wsl":
		return program{role: wrapper}

	case "eslint":
		return program{role: checker, configs: "eslint.config.* .eslintrc*"}
	case "prettier":
		return program{role: checker, configs: "prettier.config.* .prettierrc*"}
	case "biome", "oxlint", "tsc", "ruff", "black", "isort", "flake8", "mypy", "pyright", "rubocop", "shfmt":
		return program{role: checker}
	case "stylelint", "commitlint", "cspell", "knip":
		return program{role: checker, later: true, configs: name + ".config.* ." + name + "rc*"}
	case "markdownlint", "markdownlint-cli2":
		return program{role: checker, later: true, configs: ".markdownlint*.*js"}
	case "pylint":
		return program{role: checker, later: true, configs: "pylintrc .pylintrc"}

	case "npm", "pnpm", "yarn":
		return program{role: packageManager}
	case "bun":
		return program{role: packageManager, language: javascript, followed: true}
	case "make", "gmake":
		return program{role: runner, configs: "GNUmakefile Makefile *.mk"}
	case "just":
		return program{role: runner, configs: "justfile .justfile"}
	case "task":
		return program{role: runner, configs: "Taskfile*.yml Taskfile*.yaml"}
	case "mise":
		return program{role: runner, configs: "mise.toml .mise.toml mise.local.toml"}
	case "direnv":
		return program{role: runner, configs: ".envrc"}
	case "pre-commit", "prek":
		return program{role: runner, configs: ".pre-commit-config.yaml"}
	case "lefthook":
		return program{role: runner, configs: "lefthook*.yml .lefthook*.yml"}
	case "rake":
		return program{role: runner, configs: "Rakefile"}
	case "jest", "vitest":
		return program{role: runner, configs: name + ".config.*"}
	case "pytest":
		return program{role: runner, configs: "conftest.py"}
	case "cargo":
		return program{role: runner, configs: "build.rs .cargo/config*"}
	case "tox":
		return program{role: runner, laterConfigs: "tox.ini tox.toml"}
	case "nox":
		return program{role: runner, laterConfigs: "noxfile.py"}
	case "dotnet", "mvn", "mvnw", "gradle", "gradlew", "composer", "bundle", "mix", "nx", "turbo", "bazel", "sbt":
		return program{role: runner}
	case "vite", "webpack", "rollup", "next", "nuxt", "astro", "tsup", "playwright", "cypress", "mocha", "ava", "lint-staged", "postcss":
		return program{role: runner, later: true, configs: name + ".config.* ." + name + "rc*"}
	case "gulp", "grunt":
		return program{role: runner, later: true, configs: name + "file.*"}
	case "run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently", "lerna", "pip", "pip3", "nodemon", "c8", "nyc", "tap", "jasmine",
		"coverage", "uvicorn", "gunicorn", "flask", "fastmcp":
		return program{role: runner, later: true}
	}
	if p, ok := runnerBySubcommand(name, args); ok {
		return p
	}
	switch strings.TrimRight(name, "0123456789.") {
	case "sh", "bash", "dash", "ksh", "ash", "source":
		return program{role: interpreter, language: shell, followed: true}
	case "zsh", "fish":
		return program{role: interpreter, language: shell}
	case "cmd", "powershell", "pwsh":
		return program{role: interpreter, language: windows}
	case "node", "nodejs", "tsx":
		return program{role: interpreter, language: javascript, followed: true}
	case "deno":
		return program{role: interpreter, language: javascript, laterConfigs: "deno.json deno.jsonc"}
	case "bun", "ts-node", "zx", "jiti", "vite-node":
		return program{role: interpreter, language: javascript}
	case "python", "pypy", "py", "pythonw":
		return program{role: interpreter, language: python, followed: true}
	case "ruby", "perl", "php", "lua", "luajit", "rscript", "julia", "elixir", "osascript", "nu", "tclsh", "groovy", "bb":
		return program{role: interpreter, language: generic}
	}
	if name == "." {
		return program{role: interpreter, language: shell, followed: true}
	}
	return program{}
}

// runnerBySubcommand is the part of the table for programs that run the project in only some of their uses.
func runnerBySubcommand(name string, args []string) (program, bool) {
	configs, runs := "", false
	switch name {
	case "nix":
		configs, runs = "flake.nix", wordlist.In(firstOperand(args), "run develop shell build")
	case "docker", "podman", "docker-compose":
		configs, runs = "compose.y*ml docker-compose*.y*ml", firstOperand(args) == "compose" || name == "docker-compose"
		if wordlist.In(firstOperand(args), "build buildx") {
			configs, runs = "Dockerfile Containerfile", true
		}
	case "java":
		runs = slices.ContainsFunc(args, func(arg string) bool { return wordlist.In(arg, "-cp -classpath --class-path") })
	case "uvx", "pipx":
		runs = namesLocalSource(args)
	case "go":
		runs = wordlist.In(firstOperand(args), "run test generate tool")
	case "uv", "poetry", "pipenv", "pdm", "hatch":
		configs, runs = "uv.toml", firstOperand(args) == "run"
	}
	return program{role: runner, configs: configs}, runs
}

// program looks a name up as this walk knows it.
func (w *walker) program(name string, args []string) program {
	p := programOf(name, args)
	switch {
	case p.later && w.released:
		return program{}
	case !w.released:
		p.configs += " " + p.laterConfigs
	}
	return p
}

func interpreterOf(word string) language { return programOf(programName(word), nil).language }

func isWrapper(name string) bool { return programOf(name, nil).role == wrapper }

// isSystemPath reports whether a program is named without a folder, or in one of the system's own.
func isSystemPath(word string) bool {
	return !strings.ContainsAny(word, `/\`) || wordlist.In(filepath.ToSlash(filepath.Dir(word)), "/bin /usr/bin /usr/local/bin /opt/homebrew/bin")
}
