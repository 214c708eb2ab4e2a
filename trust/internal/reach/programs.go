package reach

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/snapshot"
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

func oneOf(word, list string) bool {
	if word == "" || strings.ContainsAny(word, " \t\n") {
		return false
	}
	for at := 0; ; at++ {
		found := strings.Index(list[at:], word)
		if found < 0 {
			return false
		}
		at += found
		if end := at + len(word); (at == 0 || list[at-1] <= ' ') && (end == len(list) || list[end] <= ' ') {
			return true
		}
	}
}

func interpreterOf(program string) language {
	name := programName(program)
	switch strings.TrimRight(name, "0123456789.") {
	case "sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "source":
		return shell
	case "cmd", "powershell", "pwsh":
		return windows
	case "node", "nodejs", "bun", "deno", "tsx", "ts-node", "zx", "jiti", "vite-node":
		return javascript
	case "python", "pypy", "py", "pythonw":
		return python
	case "ruby", "perl", "php", "lua", "luajit", "rscript", "julia", "elixir", "osascript", "nu", "tclsh", "groovy", "bb":
		return generic
	}
	if program == "." {
		return shell
	}
	return ""
}

// inputLanguage returns the language in which a command runs its standard input, or "".
func inputLanguage(argv []string) language {
	for len(argv) > 0 && (isWrapper(programName(argv[0])) || strings.HasPrefix(argv[0], "-")) {
		argv = argv[1:]
	}
	if len(argv) == 0 {
		return ""
	}
	lang := interpreterOf(argv[0])
	for _, arg := range argv[1:] {
		if arg == "-" || arg == "-s" || arg == "/dev/stdin" {
			break
		}
		if !strings.HasPrefix(arg, "-") {
			return ""
		}
	}
	return lang
}

func isInlineFlag(lang language, flag string) bool {
	switch lang {
	case shell, python:
		return len(flag) > 1 && flag[0] == '-' && flag[1] != '-' && strings.Contains(flag, "c") && len(flag) <= 6
	case windows:
		return oneOf(strings.ToLower(flag), "/c /k -c -command")
	}
	return oneOf(flag, "-e --eval -p --print -pe eval") || lang == generic && flag == "-E"
}

func loadsCode(flag string) bool {
	return oneOf(flag, "-r --require --import --loader --experimental-loader --preload --rcfile --init-file")
}

func takesValue(lang language, flag string) bool {
	if lang == shell && len(flag) > 1 && flag[1] != '-' && (flag[0] == '-' || flag[0] == '+') {
		return strings.HasSuffix(flag, "o") || strings.HasSuffix(flag, "O")
	}
	return loadsCode(flag) || oneOf(strings.ToLower(flag), "--env-file --config --tsconfig --conditions -executionpolicy") ||
		lang == python && oneOf(flag, "-W -X") || lang == generic && oneOf(flag, "-d -I")
}

func isDirectoryFlag(flag string) bool {
	return oneOf(flag, "-C --directory --cwd --prefix --dir --project --chdir")
}

func isWrapper(program string) bool {
	return oneOf(program, "env exec command builtin nohup time timeout nice sudo xargs stdbuf setsid cross-env call start wsl")
}

// isDataTool reports whether a program only reads, writes or tests the files that it is given.
func isDataTool(program string) bool {
	return oneOf(program, `echo printf test [ true false : exit return cat head tail grep egrep rg wc ls stat touch rm mkdir
		rmdir tee chmod basename dirname realpath readlink cut tr sort uniq diff cmp date sleep which type read set
		unset shift git gh jq base64 sha256sum shasum gofmt shellcheck`)
}

// isChecker reports whether a program lints or formats the code that it is given, and does not run it.
func isChecker(program string) bool {
	return oneOf(program, "eslint prettier biome oxlint tsc ruff black isort flake8 mypy pyright rubocop shfmt")
}

func extensionLanguage(path string) language {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".sh", ".bash", ".zsh", ".ksh", ".fish", ".envrc":
		return shell
	case ".ps1", ".psm1", ".cmd", ".bat":
		return windows
	case ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx":
		return javascript
	case ".py", ".pyw":
		return python
	case ".rb", ".pl", ".pm", ".php", ".lua", ".r", ".jl", ".exs", ".nu", ".tcl", ".awk", ".groovy", ".kts", ".csx", ".clj":
		return generic
	}
	return ""
}

func languageOf(file *snapshot.File) language {
	if rest, ok := bytes.CutPrefix(file.Data, []byte("#!")); ok {
		line, _, _ := bytes.Cut(rest[:min(len(rest), 256)], []byte("\n"))
		for _, word := range strings.Fields(string(line)) {
			if lang := interpreterOf(word); lang != "" {
				return lang
			}
		}
	}
	lang := extensionLanguage(file.Path)
	// A shell runs an executable text file that has no #! line as a script of its own.
	if lang == "" && file.Executable && filepath.Ext(file.Path) == "" && file.Data != nil && bytes.IndexByte(file.Data, 0) < 0 {
		return shell
	}
	return lang
}

func isCodeName(path string) bool {
	return extensionLanguage(path) != "" ||
		oneOf(strings.ToLower(filepath.Ext(path)), ".jar .wasm .so .dylib .dll .exe .node .pyc .pyz .phar .go .java .swift .mk")
}

func isConfigName(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	return oneOf(filepath.Ext(name), ".json .jsonc .json5 .yaml .yml .toml .ini .cfg .conf .xml .csproj") ||
		isDotenv(name) || strings.HasSuffix(name, "rc") || name == "makefile" || name == "dockerfile"
}

func isProgram(file *snapshot.File) bool {
	return file.Executable || bytes.HasPrefix(file.Data, []byte("#!"))
}

// IsCode reports whether a file is a script or a program, by its name, its first line or its mode.
func IsCode(file *snapshot.File) bool { return isCodeName(file.Path) || isProgram(file) }

// IsByproduct reports whether a file is one that tools leave behind and that cannot change what runs.
func IsByproduct(file *snapshot.File) bool {
	if slices.Contains([]string{".DS_Store", "Thumbs.db"}, filepath.Base(file.Path)) {
		return file.State == snapshot.Regular && !isProgram(file)
	}
	// Python uses such bytecode only while it matches its source's modification time, which git does not
	// carry. Hash-based bytecode has no such tie.
	return filepath.Base(filepath.Dir(file.Path)) == "__pycache__" && filepath.Ext(file.Path) == ".pyc" &&
		len(file.Data) >= 8 && binary.LittleEndian.Uint32(file.Data[4:]) == 0
}
