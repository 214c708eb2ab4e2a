package reach

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
)

// plainPythonModules are the standard modules that load no code and start no program, but through the names that
// the reader looks for.
const plainPythonModules = `__future__ abc argparse array ast asyncio base64 binascii bisect bz2 calendar codecs collections collections.abc
	colorsys configparser contextlib contextvars copy csv dataclasses datetime decimal difflib email email.message email.utils enum errno
	fcntl filecmp fileinput fnmatch fractions functools getopt getpass glob graphlib gzip hashlib heapq hmac html html.parser http
	http.client io ipaddress itertools json keyword locale logging logging.handlers lzma math mimetypes numbers os os.path pathlib
	platform pprint pwd queue random re secrets select selectors shlex shutil signal socket sqlite3 ssl stat statistics string struct
	subprocess sys tempfile termios textwrap threading time tomllib traceback tty typing unicodedata urllib urllib.error urllib.parse
	urllib.request uuid warnings xml.etree.ElementTree zipfile zlib zoneinfo`

// loadingModules are packages of the standard library that hold a way to load code.
const loadingModules = "concurrent ctypes importlib logging multiprocessing unittest"

// loadingAttributes load code or start programs, whatever they are taken from.
const loadingAttributes = `popen startfile execl execle execlp execlpe execv execve execvp execvpe spawnl spawnle spawnlp spawnlpe spawnv
	spawnve spawnvp spawnvpe posix_spawn posix_spawnp create_subprocess_exec create_subprocess_shell subprocess_exec subprocess_shell
	meta_path path_hooks path_importer_cache load_extension get_type_hints f_globals f_builtins f_locals builtins importlib`

// plainDunders are the special names that do not lead to the interpreter's own workings.
const plainDunders = `__name__ __main__ __file__ __doc__ __init__ __post_init__ __str__ __repr__ __eq__ __hash__ __lt__ __len__ __iter__
	__next__ __enter__ __exit__ __aenter__ __aexit__ __call__ __getitem__ __setitem__ __contains__ __bool__ __all__ __version__
	__slots__ __future__ __class__ __stdout__ __stderr__`

func (r *reading) python(text string, t tokens) {
	// The first two lines can name an encoding in which the same bytes are other code.
	for n, line := range strings.SplitN(text, "\n", 3) {
		_, encoding, named := strings.Cut(strings.ToLower(strings.ReplaceAll(line, "coding=", "coding:")), "coding:")
		if n < 2 && named && strings.HasPrefix(strings.TrimSpace(line), "#") && !wordlist.StartsWith(strings.TrimSpace(encoding), "utf-8 utf8 ascii") {
			r.obstacle(token{line: n + 1}, cannotBeRead, "an encoding")
		}
	}
	for i := 0; i < len(t); i++ {
		startsStatement := i == 0 || t.is(i-1, ";") || t.is(i-1, ":")
		switch name := t[i]; {
		case name.kind != aName:
		case startsStatement && (name.text == "import" || name.text == "from"):
			i = r.pythonImport(t, i)
		case t.is(i, "subprocess", ".") && wordlist.In(t.at(i+2).text, "run call check_call check_output Popen") && t.is(i+3, "("):
			r.subprocessCall(t, i+2)
		case t.is(i, "os", ".", "system", "("):
			r.subprocessCall(t, i+2)
			i += 2
		case wordlist.In(name.text, "chdir fchdir chroot"):
			r.movesAt = name.line
		case name.text == "putenv" || wordlist.In(name.text, "environ environb") && !onlyReadsVariables(t, i):
			r.setsVariablesAt = name.line
		case pythonLoadsOtherwise(t, i):
			if t.is(i+1, ".") {
				name.text += "." + t.at(i+2).text
			}
			r.obstacle(name, usesName, name.text)
		}
	}
}

// pythonLoadsOtherwise reports whether the name at i may load code in a way that is not followed.
func pythonLoadsOtherwise(t tokens, i int) bool {
	isKeyword := t.is(i+1, "=") && (t.is(i-1, "(") || t.is(i-1, ","))
	switch name := t[i].text; name {
	case "import":
		return true
	case "subprocess":
		return !t.is(i+1, ".") || !wordlist.In(t.at(i+2).text, "PIPE DEVNULL STDOUT CalledProcessError TimeoutExpired SubprocessError CompletedProcess")
	case "os", "sys":
		return !t.is(i+1, ".") && !isKeyword && !t.is(i-2, "hasattr", "(") || name == "sys" && wordlist.In(t.at(i+2).text, "path modules")
	case "system":
		return t.isMember(i) && !t.is(i-2, "platform")
	case "exec", "eval", "compile", "globals", "locals", "vars", "breakpoint", "help":
		return !t.isMember(i) && !isKeyword
	case "getattr":
		arguments, _ := t.arguments(i + 1)
		attribute := unknown
		if t.is(i+1, "(") && len(arguments) > 1 {
			attribute = arguments[1].word()
		}
		return attribute == unknown || strings.HasPrefix(attribute, "_") || wordlist.In(attribute, loadingAttributes+" system os sys subprocess")
	default:
		isDunder := strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__")
		return wordlist.In(name, loadingAttributes) || isDunder && !wordlist.In(name, plainDunders) || t.isMember(i) && wordlist.In(name, "_os _sys")
	}
}

// pythonImport reads the statement that begins at i, and returns the place of its last token.
func (r *reading) pythonImport(t tokens, i int) int {
	var statement strings.Builder
	first, module := i, t.at(i+1).text
	isFrom := t.is(i, "from")
	for ; i < len(t) && !t.is(i, ";"); i++ {
		name := t[i].text
		if t.is(i, "(") || t.is(i, ")") {
			continue
		}
		if i > first && (name == "import" || t.is(i-1, "import") || t.is(i-1, "from") || t[i].kind == aName && !t.isMember(i)) {
			statement.WriteByte(' ')
		}
		statement.WriteString(name)
		isTaken := isFrom && i > first+1 && name != "import"
		// The names that the reader watches must keep their spelling.
		switch {
		case wordlist.In(name, "os sys subprocess") && t.is(i+1, "as"), t.is(i-1, "as") && wordlist.In(name, "platform os"), wordlist.In(name, loadingAttributes),
			isTaken && (module == "subprocess" || module == "logging" && name == "config" || strings.HasPrefix(name, "_") && !wordlist.StartsWith(module, ". _")),
			isTaken && wordlist.In(module, "os sys asyncio typing") && (wordlist.In(name, "* system modules chdir environ putenv") || module == "sys" && name == "path"):
			r.obstacle(t[i], usesName, strings.TrimPrefix(module+"."+name, name+"."))
		}
	}
	r.imports = append(r.imports, imported{statement.String(), t[first].line})
	return i - 1
}

// subprocessCall reads the call of os.system or of one of subprocess's functions, whose name stands at i.
func (r *reading) subprocessCall(t tokens, i int) {
	arguments, ok := t.arguments(i + 1)
	if !ok || len(arguments) == 0 {
		r.obstacle(t[i], usesName, t[i].text)
		return
	}
	s, useShell := start{shellLine: arguments[0].word(), line: t[i].line}, t[i].text == "system"
	for _, option := range arguments[1:] {
		switch {
		case option.is(0, "cwd", "="):
			s.dir = option[2:].word()
		case len(option) == 3 && (option.is(0, "shell", "=", "True") || option.is(0, "shell", "=", "False")):
			useShell = option.is(2, "True")
		case !option.is(1, "=") || !wordlist.In(option[0].text, `capture_output text check timeout stdout stderr stdin input encoding errors
			universal_newlines bufsize start_new_session`):
			r.obstacle(t[i], cannotBeRead, "options of "+t[i].text)
		}
	}
	if s.argv = []string{s.shellLine}; useShell {
		s.argv = nil
	} else if words := arguments[0].words(); arguments[0].is(0, "[") && len(words) > 0 {
		s.argv = words
	}
	r.starts = append(r.starts, s)
}

// provePythonImport opens the result unless a statement imports only the project's own modules and plain ones.
func (w *walker) provePythonImport(statement string, at scope) {
	from, names, _ := strings.Cut(" "+statement+" ", " import ")
	from = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(from), "from"))
	if strings.HasPrefix(from, ".") {
		return
	}
	for name := range strings.SplitSeq(names, ",") {
		name, _, _ = strings.Cut(strings.TrimSpace(name), " ")
		modules := []string{name}
		if from != "" {
			modules = []string{from, from + "." + name}
		}
		isKnown := func(module string) bool { return wordlist.In(module, plainPythonModules) || w.isOwnModule(module) }
		if name != "" && w.step() && !slices.ContainsFunc(modules, isKnown) {
			w.computed(at, "imports %s, which can load any of the project's files", modules[0])
		}
	}
}
