package reach

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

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
	for _, word := range firstLine(file) {
		if lang := interpreterOf(word); lang != "" {
			return lang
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
		wordlist.In(strings.ToLower(filepath.Ext(path)), ".jar .wasm .so .dylib .dll .exe .node .pyc .pyz .phar .go .java .swift .mk")
}

func isConfigName(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	return wordlist.In(filepath.Ext(name), ".json .jsonc .json5 .yaml .yml .toml .ini .cfg .conf .xml .csproj") ||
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

// isProseName reports whether a file is text for people, or for a model.
func isProseName(path string) bool {
	return wordlist.In(strings.ToLower(filepath.Ext(path)), ".md .mdc .mdx .markdown .txt .rst")
}

// firstLine returns the words of a script's #! line.
func firstLine(file *snapshot.File) []string {
	rest, ok := bytes.CutPrefix(file.Data, []byte("#!"))
	if !ok {
		return nil
	}
	line, _, _ := bytes.Cut(rest[:min(len(rest), 256)], []byte("\n"))
	return strings.Fields(string(line))
}
