package reach

import (
	"path/filepath"
	"strings"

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
func (f *Follower) literals(found *outline, lang language, at scope) {
	for _, lit := range found.literals {
		if !f.spend(snapshot.CostSyntaxByte, len(lit.text)) {
			return
		}
		switch isRelative := strings.HasPrefix(lit.text, "./") || strings.HasPrefix(lit.text, "../") || lit.text == "." || lit.text == ".."; {
		case lit.imported && strings.ContainsAny(lit.text, `$\`):
			f.gap(at, computesPath)
		case lit.imported && lang != python && (isRelative || lang == generic):
			specifier, _, _ := strings.Cut(lit.text, "?")
			for _, path := range f.withCaseVariants([]string{filepath.Join(f.scriptDir(at), specifier)}) {
				f.module(path, lang, isRelative)
			}
			if lang == generic && !isRelative {
				// Lua parts folders with dots, and looks in the working folder.
				f.existingCode(filepath.Join(f.dir(), strings.ReplaceAll(specifier, ".", "/")), lang)
			}
		case lit.imported && lang == python:
			f.pythonImport(strings.TrimLeft(lit.text, "."), f.pythonRoots(f.scriptDir(at)), false)
		case lit.imported && lang == javascript:
			f.dependency(lit.text, at)
		case found.startsCode:
			for word := range strings.FieldsSeq(lit.text) {
				// The path may be joined to any base, or follow a template's ${...}.
				if word = word[strings.LastIndexByte(word, '}')+1:]; isCodeName(word) || strings.HasPrefix(word, "./") {
					f.argument(unknown+"/"+strings.TrimLeft(word, "/"), scope{script: filepath.Join(f.scriptDir(at), "script")})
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
func (f *Follower) module(path string, lang language, required bool) {
	if !f.enter() {
		return
	}
	defer f.leave()
	file := f.view.Read(path)
	found := file.State != snapshot.Absent
	if found {
		f.script(file, codeLanguage(file, lang))
	}
	if file.State == snapshot.Outside {
		return
	}
	for _, variant := range variants(path, file, lang) {
		if other := f.view.Read(variant); other.State != snapshot.Absent && other.State != snapshot.Folder {
			found = true
			f.script(other, "")
		}
	}
	if key := path + "\x00package"; file.State == snapshot.Folder && lang == javascript && !f.followed[key] {
		f.followed[key] = true
		f.entryPoints(path)
	}
	if !found && required {
		f.cover(file)
	}
}

// codeLanguage is the language in which an imported file is followed. Data has none.
func codeLanguage(file *snapshot.File, lang language) language {
	if lang == javascript && (isConfigName(file.Path) || oneOf(filepath.Ext(file.Path), ".md .txt .css .node .wasm")) {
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
func (f *Follower) entryPoints(dir string) {
	file := f.view.Read(filepath.Join(dir, "package.json"))
	manifest := f.manifest(file)
	for _, key := range []string{"main", "module", "exports", "imports"} {
		if value := manifest.Get(key); value != nil {
			f.Part(file, key, value.AppendJSON(nil, false))
			f.targets(dir, value)
		}
	}
}

func (f *Follower) targets(dir string, value *parse.Value) {
	switch path := filepath.Join(dir, value.Str()); {
	case value.Is(parse.String) && strings.Contains(value.Text, "*"):
		f.Note("%s maps module names by pattern, which is not covered", f.view.Name(filepath.Join(dir, "package.json")))
	case value.Is(parse.String) && filepath.Base(path) != "package.json":
		f.module(path, javascript, false)
	}
	for _, element := range value.Elements() {
		f.targets(dir, element)
	}
	for _, field := range value.Members() {
		f.targets(dir, field.Value)
	}
}

// dependency handles an import by package name. A package that came with the repository is covered;
// one that was installed here is the user's own doing.
func (f *Follower) dependency(specifier string, at scope) {
	parts := strings.SplitN(specifier, "/", 3)
	name := parts[0]
	if strings.HasPrefix(name, "@") && len(parts) > 1 {
		name += "/" + parts[1]
	}
	if strings.HasPrefix(name, "node:") || strings.HasPrefix(name, "bun:") || strings.ContainsAny(name, " *") || name == "" || oneOf(name, nodeBuiltins) {
		return
	}
	for _, dir := range f.upwards(f.scriptDir(at)) {
		if strings.HasPrefix(name, "#") {
			f.module(dir, javascript, false)
			continue
		}
		for _, match := range f.view.Find(dir, "node_modules/"+name+"*") {
			base := filepath.Base(match.Path)
			if key := match.Path + "\x00dependency"; strings.EqualFold(strings.TrimSuffix(base, ".js"), filepath.Base(name)) && !f.followed[key] && !f.view.Untracked(match.Real) {
				f.followed[key] = true
				f.Tree(match.Path)
				f.module(match.Path, javascript, false)
				return
			}
		}
	}
	f.Note("imports installed packages, which are not covered")
}

const nodeBuiltins = `assert async_hooks buffer bun child_process cluster console constants crypto dgram dns events fs http http2
	https module net os path perf_hooks process querystring readline stream string_decoder timers tls tty url util v8 vm
	worker_threads zlib`
