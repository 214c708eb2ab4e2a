package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// plainNodeModules are the built-in modules that can neither load code nor start a program.
const plainNodeModules = `assert assert/strict async_hooks buffer console constants crypto dgram dns dns/promises events fs fs/promises
	http http2 https net os path path/posix path/win32 perf_hooks process punycode querystring readline readline/promises stream
	stream/promises stream/consumers stream/web string_decoder timers timers/promises tls tty url util zlib`

// loadingNames can load code, or reach something that can. As members, only loadingMembers count. $ is the shell that
// OpenCode hands to a plugin.
const (
	loadingNames   = "eval Function Worker WebAssembly ShadowRealm importScripts Bun Deno arguments Reflect"
	loadingMembers = `eval require constructor mainModule getBuiltinModule binding _linkedBinding dlopen execve loadEnvFile setEngine
		createRequire _load _compile Function Worker WebAssembly Bun Deno $`
)

// childFunctions are those of child_process whose arguments are followed.
const childFunctions = "exec execSync execFile execFileSync spawn spawnSync"

// javascript reads JavaScript or TypeScript.
func (r *reading) javascript(t tokens) {
	// children holds the names that stand for child_process (true) or for one of its functions (false), and
	// declared the tokens that give them those names.
	children, declared := map[string]bool{}, map[int]bool{}
	for i := range t {
		if specifier, first, ok := r.javascriptImport(t, i); ok && strings.TrimPrefix(t[specifier].text, "node:") == "child_process" {
			r.bindChildren(t, first, specifier, children, declared)
		} else if ok {
			r.imports = append(r.imports, imported{t[specifier].text, t[specifier].line})
		}
	}
	for i, name := range t {
		isModule, isChild := children[name.text]
		switch {
		case name.kind == aString && t.is(i-1, "[") && t.is(i+1, "]") && wordlist.In(name.text, loadingMembers) && t.at(i-2).text != "=":
			r.obstacle(name, usesName, name.text)
		case name.kind != aName || declared[i]:
		case isChild && !t.isMember(i) && isModule && t.is(i+1, "."):
			r.childCall(t, i+2)
		case isChild && !t.isMember(i):
			r.childCall(t, i)
		case name.text == "chdir":
			r.movesAt = name.line
		case name.text == "env" && (t.isMember(i) || isTakenFromProcess(t, i)) && !onlyReadsVariables(t, i):
			r.setsVariablesAt = name.line
		case loadsOtherwise(t, i):
			r.obstacle(name, usesName, name.text)
		}
	}
}

// onlyReadsVariables reports whether the environment, whose name stands at i, is only asked for a variable. Any other
// use, such as giving it a second name, may change it.
func onlyReadsVariables(t tokens, i int) bool {
	end := i + 3
	switch index, closed := t.arguments(i + 1); {
	case t.is(i-3, "in"):
		return true
	case t.is(i+1, "[") && closed && len(index) == 1:
		end += len(index[0])
	case !t.is(i+1, ".") || wordlist.In(t.at(i+2).text, "update setdefault __setitem__"):
		return false
	}
	for t.at(end).kind == aMark && wordlist.In(t.at(end).text, "+ | & ?") {
		end++
	}
	return !t.is(end, "=")
}

// isTakenFromProcess reports whether the name at i stands in a list such as `{ env } = process`.
func isTakenFromProcess(t tokens, i int) bool {
	const maxNames = 32
	for end := i + 1; end < i+maxNames; end++ {
		if t.is(end, "}") {
			source := []string{t.at(end + 2).text, t.at(end + 4).text}
			return (t.is(end+1, "=") || t.is(end+1, "from")) &&
				(slices.Contains(source, "process") || slices.Contains(source, "node:process"))
		}
	}
	return false
}

// loadsOtherwise reports whether the name at i may load code in a way that is not followed.
func loadsOtherwise(t tokens, i int) bool {
	name := t[i].text
	if t.isMember(i) {
		return wordlist.In(name, loadingMembers) && !t.is(i, "constructor", ".", "name")
	}
	switch name {
	case "require":
		return !t.is(i+1, "(") && !t.is(i+1, ".", "main") && !t.is(i+1, ".", "resolve") || t.is(i+1, ".", "main", ".") && !t.is(i+4, "filename")
	case "module":
		return !t.is(i+1, ".", "exports") && !t.is(i-2, "main", "===") && !t.is(i-2, "main", "==") && !t.is(i-2, "main", "!==") &&
			!t.is(i+1, "===", "require") && !t.is(i+1, ":") && !t.is(i-1, "typeof") && !t.is(i-1, "!", "module", ".", "parent")
	case "process", "globalThis", "global":
		return t.is(i+1, "[") || name != "process" && !t.is(i+1, ".") && !t.is(i+1, ":")
	case "constructor":
		return !t.is(i+1, "(")
	case "binding":
		return false
	}
	// Servers often have a key named arguments.
	isKey := t.is(i+1, ":") && (t.is(i-1, "{") || t.is(i-1, ","))
	return wordlist.In(name, loadingNames) && (name != "arguments" || !isKey) || wordlist.In(name, loadingMembers)
}

// javascriptImport reads an import that begins at i. It returns where its specifier and its first token stand.
func (r *reading) javascriptImport(t tokens, i int) (specifier, first int, ok bool) {
	switch {
	case t[i].kind != aName || t.isMember(i):
	case (t.is(i, "require", "(") || t.is(i, "import", "(")) && t.at(i+2).kind == aString && (t.is(i+3, ")") || t.is(i+3, ",")):
		return i + 2, i, true
	case t.is(i, "require", "(") || t.is(i, "import", "("):
		r.obstacle(t[i], "works out %s as it runs", "a path to code")
	case t.is(i, "import") && t.at(i+1).kind != aName && t.at(i+1).kind != aMark, t.is(i, "from") && t.at(i+1).kind == aValue:
		if t.at(i+1).kind == aString {
			return i + 1, i, true
		}
		r.obstacle(t[i], cannotBeRead, "an import")
	case t.is(i, "from") && t.at(i+1).kind == aString:
		const maxNames = 1000
		for first = i; first > max(0, i-maxNames) && !t.is(first, "import") && !t.is(first, "export") && !t.is(first, ";"); {
			first--
		}
		// An import of types alone is gone before the code runs.
		onlyTypes := t.is(first+1, "type") && (t.is(first+2, "{") || t.is(first+2, "*") || t.is(first+3, "from") && first+3 == i)
		return i + 1, first, !onlyTypes || t.is(first, ";")
	}
	return 0, 0, false
}

// bindChildren records the names that an import of child_process declares.
func (r *reading) bindChildren(t tokens, first, specifier int, children map[string]bool, declared map[int]bool) {
	from, to := first+1, specifier-1
	switch {
	case t.is(first, "require") && t.is(specifier+1, ")", "."):
		r.childCall(t, specifier+3)
		return
	case t.is(first, "require") && t.is(first-1, "=") && !t.is(specifier+2, "["):
		const maxNames = 32
		for from, to = first-2, first-1; from > max(0, first-maxNames) && !wordlist.In(t.at(from-1).text, "const let var"); {
			from--
		}
		if t.is(from-2, "export") || !wordlist.In(t.at(from-1).text, "const let var") {
			from = to
		}
	case !t.is(first, "import") || !t.is(to, "from"):
		from = to
	}
	if t.is(from, "*", "as") {
		from += 2
	}
	isList := t.is(from, "{") && t.is(to-1, "}")
	if !isList && to != from+1 || from >= to {
		r.obstacle(t[specifier], usesName, "child_process")
		return
	}
	for i := from; i < to; i++ {
		if declared[i] = true; t[i].kind == aName && (!isList || wordlist.In(t[i].text, childFunctions)) {
			children[t[i].text] = !isList
		} else if !wordlist.In(t[i].text, "{ } ,") {
			r.obstacle(t[specifier], usesName, "child_process")
		}
	}
}

// childCall reads the call of one of child_process's functions, whose name stands at i.
func (r *reading) childCall(t tokens, i int) {
	name := t.at(i)
	arguments, ok := t.arguments(i + 1)
	if !ok || !t.is(i+1, "(") || !wordlist.In(name.text, childFunctions) || len(arguments) == 0 {
		r.obstacle(name, usesName, name.text)
		return
	}
	s := start{shellLine: arguments[0].word(), line: name.line}
	if arguments = arguments[1:]; name.text != "exec" && name.text != "execSync" {
		if s.argv = []string{s.shellLine}; len(arguments) > 0 && arguments[0].is(0, "[") {
			s.argv, arguments = append(s.argv, arguments[0].words()...), arguments[1:]
		}
	}
	for _, argument := range arguments {
		if argument.is(0, "function") || slices.ContainsFunc(argument, func(t token) bool { return t.text == "=>" }) && !argument.is(0, "{") {
			continue
		}
		options, closed := argument.arguments(0)
		if !closed || !argument.is(0, "{") || !argument.is(len(argument)-1, "}") {
			r.obstacle(name, cannotBeRead, "options of "+name.text)
		}
		for _, option := range options {
			if option.is(0, "cwd") {
				s.dir = option[min(2, len(option)):].word()
			} else if option[0].kind != aName || !wordlist.In(option[0].text, "encoding stdio timeout input maxBuffer windowsHide detached killSignal signal") {
				r.obstacle(name, cannotBeRead, "options of "+name.text)
			}
		}
	}
	r.starts = append(r.starts, s)
}

// javascriptImport follows one import of a plain script.
func (w *walker) javascriptImport(specifier string, at scope) {
	if !w.step() {
		return
	}
	isRelative := strings.HasPrefix(specifier, "./") || strings.HasPrefix(specifier, "../") || specifier == "." || specifier == ".."
	switch {
	case isRelative && !strings.ContainsAny(specifier, `?#%\*`):
		dirs := []string{w.scriptDir(at)}
		if at.inline {
			dirs = w.dirs
			w.relyOnFolder(specifier, at)
		}
		var paths []string
		for _, dir := range dirs {
			paths = append(paths, filepath.Join(dir, specifier))
		}
		for _, path := range w.withCaseVariants(paths) {
			if !w.module(path, javascript, true) {
				w.open(at, "imports %s, which cannot be found", specifier)
			}
		}
	case wordlist.In(strings.TrimPrefix(specifier, "node:"), plainNodeModules):
		w.dependency(specifier, at)
	case isRelative || filepath.IsAbs(specifier):
		w.computed(at, "imports %s, which is not followed", specifier)
	default:
		w.computed(at, "imports %s, which can load any of the project's files", specifier)
	}
}

// ownModule follows an import by name that leads into the project: through an alias in tsconfig.json, or to one
// of the workspace's own packages.
func (w *walker) ownModule(name, specifier string, at scope) {
	dir := w.scriptDir(at)
	if specifier == "" || strings.ContainsAny(specifier, "* ") || !w.once(dir, specifier, "own module") {
		return
	}
	w.aliases(dir, specifier)
	if wordlist.In(name, nodeBuiltins) {
		return
	}
	for _, file := range append(w.workspacePackages(dir), w.view.Read(filepath.Join(w.view.Root, "package.json"))) {
		if file.State != snapshot.Regular || w.manifest(file).Get("name").Str() != name {
			continue
		}
		// The entry points are often built from src, and absent in a fresh checkout.
		own, rest := filepath.Dir(file.Path), strings.TrimPrefix(specifier, name)
		w.module(own, javascript, false)
		for _, path := range []string{filepath.Join(own, rest), filepath.Join(own, "src", rest)} {
			w.module(path, javascript, false)
		}
	}
}

// aliases follows what baseUrl and paths make of a specifier, in the nearest tsconfig.json and those that it extends.
func (w *walker) aliases(from, specifier string) {
	const maxExtends = 8
	var files []*snapshot.File
	for _, dir := range w.upwards(from) {
		for _, name := range []string{"tsconfig.json", "jsconfig.json"} {
			if path := filepath.Join(dir, name); w.view.Stat(path).State == snapshot.Regular {
				files = append(files, w.view.Read(path))
			}
		}
	}
	base := ""
	for i, limit := 0, len(files)+maxExtends; i < min(len(files), limit) && w.step(); i++ {
		dir, config := filepath.Dir(files[i].Path), w.manifest(files[i])
		for _, parent := range config.Get("extends").Strings() {
			if file := w.view.Read(filepath.Join(dir, strings.TrimSuffix(parent, ".json")+".json")); file.State == snapshot.Regular {
				files = append(files, file)
			}
		}
		options := config.Get("compilerOptions")
		var targets []string
		if url := options.Get("baseUrl"); url != nil {
			base, targets = filepath.Join(dir, url.Str()), []string{specifier}
		}
		targets = append(targets, aliasTargets(options.Get("paths"), specifier)...)
		before := len(w.covers)
		for _, target := range targets {
			for _, dir := range slices.Compact([]string{dir, base}) {
				if dir != "" && (target != specifier || dir == base) {
					w.module(filepath.Join(dir, target), javascript, false)
				}
			}
		}
		if len(w.covers) > before || len(targets) > 1 {
			w.part(files[i], "alias "+specifier, []byte(strings.Join(targets, "\n")+"\n"+options.Get("baseUrl").Str()))
		}
	}
}

func aliasTargets(paths *parse.Value, specifier string) (targets []string) {
	for _, alias := range paths.Members() {
		prefix, suffix, isPattern := strings.Cut(alias.Key, "*")
		rest, hasPrefix := strings.CutPrefix(specifier, prefix)
		rest, hasSuffix := strings.CutSuffix(rest, suffix)
		if !hasPrefix || !hasSuffix || !isPattern && rest != "" {
			continue
		}
		for _, target := range alias.Value.Strings() {
			targets = append(targets, strings.Replace(target, "*", rest, 1))
		}
	}
	return targets
}
