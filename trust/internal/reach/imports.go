package reach

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// literal is a quoted string in a script.
type literal struct {
	text string
	// imported is true when the string follows a word such as import or require.
	imported bool
}

// findLiterals tries every quote as an opening one. A tokenizer could be led astray by one odd construct,
// and then miss everything after it.
func findLiterals(text string) []literal {
	const maxLength = 300
	var found []literal
	seen := map[literal]bool{}
	for i := range len(text) {
		quote := text[i]
		if quote != '"' && quote != '\'' && quote != '`' {
			continue
		}
		content, _, closed := strings.Cut(text[i+1:min(len(text), i+1+maxLength)], string(quote))
		if !closed || content == "" || strings.Contains(content, "\n") {
			continue
		}
		lit := literal{content, followsImport(text[max(0, i-maxLength):i])}
		if (lit.imported || strings.ContainsAny(content, "./")) && !seen[lit] {
			seen[lit], found = true, append(found, lit)
		}
	}
	return found
}

func followsImport(before string) bool {
	for {
		before = strings.TrimRight(before, " \t\r\n(.")
		if !strings.HasSuffix(before, "*/") {
			break
		}
		opening := strings.LastIndex(before, "/*")
		if opening < 0 {
			break
		}
		before = before[:opening]
	}
	for _, keyword := range [...]string{"from", "import", "require", "require.resolve", "import_module", "__import__", "require_relative", "require_once", "include", "include_once", "dofile", "__DIR__"} {
		if rest, ok := strings.CutSuffix(before, keyword); ok {
			// Buffer.from("x") imports nothing.
			return keyword != "from" || !strings.HasSuffix(rest, ".")
		}
	}
	return false
}

// literals follows what a script imports and, if it starts programs or loads code by name, the scripts it names.
func (w *walker) literals(found *outline, lang language, at scope) {
	for _, lit := range found.literals {
		if !w.spend(snapshot.CostSyntaxByte, len(lit.text)) {
			return
		}
		switch isRelative := strings.HasPrefix(lit.text, "./") || strings.HasPrefix(lit.text, "../") || lit.text == "." || lit.text == ".."; {
		case lit.imported && strings.ContainsAny(lit.text, `$\`):
		case lit.imported && lang != python && (isRelative || lang == generic):
			specifier, _, _ := strings.Cut(lit.text, "?")
			for _, path := range w.withCaseVariants([]string{filepath.Join(w.scriptDir(at), specifier)}) {
				w.module(path, lang, isRelative)
			}
			if lang == generic && !isRelative {
				// Lua parts folders with dots, and looks in the working folder.
				w.existingCode(filepath.Join(w.dir(), strings.ReplaceAll(specifier, ".", "/")), lang)
			}
		case lit.imported && lang == python:
			w.pythonImport(strings.TrimLeft(lit.text, "."), w.pythonRoots(w.scriptDir(at)), false)
		case lit.imported && lang == javascript:
			w.dependency(lit.text, at)
		case found.startsCode:
			for word := range strings.FieldsSeq(lit.text) {
				// The path may be joined to any base, or follow a template's ${...}.
				if word = word[strings.LastIndexByte(word, '}')+1:]; isCodeName(word) || strings.HasPrefix(word, "./") {
					w.argument(unknown+"/"+strings.TrimLeft(word, "/"), scope{script: filepath.Join(w.scriptDir(at), "script")})
				}
			}
		}
	}
}

func startsCode(text string, lang language) bool {
	words := "child_process spawn execSync execFile execa Worker( import( createRequire require(path require(join require(__ $` eval( Deno.Command"
	if lang == python {
		words = "subprocess system( popen exec spawn runpy importlib load_source eval("
	} else if lang != javascript {
		words = "system popen exec spawn eval load `"
	}
	for word := range strings.FieldsSeq(words) {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

// module covers the file that a path stands for, with the endings and index files that loaders try.
// If there is none and the path is required, it is recorded as absent.
func (w *walker) module(path string, lang language, required bool) (found bool) {
	if !w.enter() {
		return false
	}
	defer w.leave()
	file := w.view.Read(path)
	found = file.State != snapshot.Absent
	if found {
		w.script(file, codeLanguage(file, lang))
	}
	if file.State == snapshot.Outside {
		w.because(w.view.Name(path) + " is outside the workspace, and is not read")
		return true
	}
	if found && lang == javascript && file.State == snapshot.Regular {
		w.proveModule(file)
	}
	for _, variant := range variants(path, file, lang) {
		if other := w.view.Read(variant); other.State != snapshot.Absent && other.State != snapshot.Folder {
			found = true
			w.script(other, "")
			w.proveModule(other)
		}
	}
	if key := path + "\x00package"; file.State == snapshot.Folder && lang == javascript && !w.followed[key] {
		w.followed[key] = true
		w.entryPoints(path)
	}
	if !found && required {
		w.cover(file)
	}
	return found
}

// proveModule opens the result for a file that a JavaScript runtime loads, unless it is plain code or JSON.
func (w *walker) proveModule(file *snapshot.File) {
	if ending := filepath.Ext(file.Path); !wordlist.In(ending, ".js .mjs .cjs .ts .mts .cts .json") && (ending != "" || isConfigName(file.Path)) {
		w.computed(scope{script: file.Path}, "is a module that is not followed in full")
	}
}

// codeLanguage is the language in which an imported file is followed. Data has none.
func codeLanguage(file *snapshot.File, lang language) language {
	if lang == javascript && (isConfigName(file.Path) || wordlist.In(filepath.Ext(file.Path), ".md .txt .css .node .wasm")) {
		return ""
	}
	return lang
}

func variants(path string, file *snapshot.File, lang language) []string {
	var paths []string
	switch {
	case lang == javascript:
		stem := path
		if extensionLanguage(path) == javascript {
			// TypeScript sources are imported by the name of their output.
			stem = strings.TrimSuffix(path, filepath.Ext(path))
		}
		for ending := range strings.FieldsSeq(".ts .tsx .mts .cts .js .jsx .mjs .cjs .json .node") {
			if stem == path || strings.Contains(ending, "t") || file.State == snapshot.Absent {
				paths = append(paths, stem+ending)
			}
			if file.State == snapshot.Folder {
				paths = append(paths, filepath.Join(path, "index"+ending))
			}
		}
	case lang == python && file.State == snapshot.Folder:
		paths = append(paths, filepath.Join(path, "__main__.py"))
	case lang == generic:
		paths = append(paths, path+".rb", path+".lua", path+".pm")
	}
	return paths
}

// entryPoints follows the files that a folder's package.json names as its code.
func (w *walker) entryPoints(dir string) {
	file := w.view.Read(filepath.Join(dir, "package.json"))
	manifest := w.manifest(file)
	for _, key := range []string{"main", "module", "exports", "imports"} {
		if value := manifest.Get(key); value != nil {
			w.part(file, key, value.AppendJSON(nil, false))
			w.targets(dir, value)
		}
	}
}

func (w *walker) targets(dir string, value *parse.Value) {
	switch path := filepath.Join(dir, value.Str()); {
	case value.Is(parse.String) && strings.Contains(value.Text, "*"):
		w.open(scope{script: filepath.Join(dir, "package.json")}, "maps module names by pattern")
	case value.Is(parse.String) && filepath.Base(path) != "package.json":
		w.module(path, javascript, false)
	}
	for _, element := range value.Elements() {
		w.targets(dir, element)
	}
	for _, field := range value.Members() {
		w.targets(dir, field.Value)
	}
}

// dependency handles an import by package name. A package that came with the repository is covered;
// one that was installed here is the user's own doing.
func (w *walker) dependency(specifier string, at scope) {
	parts := strings.SplitN(specifier, "/", 3)
	name := parts[0]
	if strings.HasPrefix(name, "@") && len(parts) > 1 {
		name += "/" + parts[1]
	}
	if !w.released && !strings.HasPrefix(name, "node:") {
		w.ownModule(name, specifier, at)
	}
	if strings.HasPrefix(name, "node:") || strings.HasPrefix(name, "bun:") || strings.ContainsAny(name, " *") || name == "" || wordlist.In(name, nodeBuiltins) {
		return
	}
	for _, dir := range w.upwards(w.scriptDir(at)) {
		if strings.HasPrefix(name, "#") {
			w.module(dir, javascript, false)
			continue
		}
		for _, match := range w.view.Find(dir, "node_modules/"+name+"*") {
			base := filepath.Base(match.Path)
			if key := match.Path + "\x00dependency"; strings.EqualFold(strings.TrimSuffix(base, ".js"), filepath.Base(name)) && !w.followed[key] && !w.view.Untracked(match.Real) {
				w.followed[key] = true
				w.tree(match.Path)
				w.module(match.Path, javascript, false)
				return
			}
		}
	}
}

const nodeBuiltins = `assert async_hooks buffer bun child_process cluster console constants crypto dgram dns events fs http http2
	https module net os path perf_hooks process querystring readline stream string_decoder timers tls tty url util v8 vm
	worker_threads zlib`
