package reach

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// homeMark begins a word that lies in the user's home folder, which no repository controls.
const homeMark = "~"

// RunsCode reports whether an environment variable can make a program load or start code.
func RunsCode(name string) bool {
	name = strings.ToUpper(name)
	return oneOf(name, `PATH ENV SHELL HOME USERPROFILE COMSPEC ZDOTDIR IFS PS4 CDPATH SHELLOPTS CLASSPATH EDITOR VISUAL PAGER BROWSER
		LESSOPEN LESSCLOSE CC CXX MAKEFILES MAKEFLAGS GOFLAGS GOENV GOROOT GOTOOLCHAIN RUSTC RUSTFLAGS OPENSSL_CONF GCONV_PATH
		NODE_OPTIONS NODE_PATH NODE_CLI_FLAGS _FORCE_NODE_OPTIONS VIRTUAL_ENV GEM_HOME GEM_PATH BUNDLE_GEMFILE PHPRC
		PHP_INI_SCAN_DIR JAVA_HOME JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS MAVEN_OPTS GRADLE_OPTS SANDBOX_FLAGS
		DOTNET_STARTUP_HOOKS PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONWARNINGS PYTHONBREAKPOINT PYTHONPYCACHEPREFIX`) ||
		hasPrefix(name, "LD_ DYLD_ BASH_ENV BASH_FUNC_ BASHOPTS GIT_ XDG_ PERL RUBY LUA_ CORECLR_ ELECTRON_ BUN_ DENO_ CARGO_ RUSTC_ NPM_CONFIG_ YARN_ PNPM_ COREPACK_") ||
		hasSuffix(name, "_COMMAND _CMD _ASKPASS _SHELL _SHELL_PREFIX _PAGER _EDITOR _WRAPPER _EXECUTABLE _PRELOAD _HELPER")
}

// Redirects reports whether an environment variable moves where tools and agents connect, or whom they trust.
// An application's own addresses, such as DATABASE_URL, are not among them.
func Redirects(name string) bool {
	name = strings.ToUpper(name)
	// Bundlers copy these into the project's own pages. No tool takes an address from them.
	if hasPrefix(name, "NEXT_PUBLIC_ NUXT_PUBLIC_ EXPO_PUBLIC_ REACT_APP_ VUE_APP_ VITE_") {
		return false
	}
	return oneOf(name, "GOPROXY GOSUMDB GONOSUMDB GOPRIVATE GOINSECURE SSLKEYLOGFILE KUBECONFIG TMPDIR GH_HOST GH_CONFIG_DIR") ||
		hasPrefix(name, "SSL_CERT_ NODE_TLS_ NODE_EXTRA_ PIP_ PIPX_ UV_ DOCKER_ OTEL_ AWS_ENDPOINT_ AWS_CONFIG_ AWS_SHARED_") ||
		hasSuffix(name, "_PROXY _CA_BUNDLE _BASE_URL _API_BASE _API_URL _ENDPOINT _REGISTRY _INDEX_URL _CUSTOM_HEADERS")
}

func hasPrefix(name, prefixes string) bool {
	for prefix := range strings.FieldsSeq(prefixes) {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func hasSuffix(name, suffixes string) bool {
	for suffix := range strings.FieldsSeq(suffixes) {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

// Variable follows an environment variable that config sets for the code that it starts.
func (f *Follower) Variable(name, value string) {
	if f == nil {
		return
	}
	value = f.substitute(value)
	f.vars[name] = value
	f.variable(name, value, scope{})
}

func (f *Follower) variable(name, value string, at scope) {
	if !RunsCode(name) {
		if isCodeName(value) {
			f.argument(value, at)
		}
		return
	}
	for _, word := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" :;,=\"'", r) }) {
		switch {
		case name == "PATH":
			f.searchedFolder(word, at)
		case name == "PYTHONPATH" && !strings.Contains(word, unknown):
			f.moduleDirs = append(f.moduleDirs, f.absolute(word))
			f.shadowedLibrary(f.absolute(word))
		case name == "HOME" || name == "ZDOTDIR":
			for file := range strings.FieldsSeq(".profile .bashrc .bash_profile .zshenv .zshrc .npmrc .gitconfig") {
				f.loaded(word+"/"+file, at)
			}
		case strings.HasPrefix(word, "-r."):
			f.loaded(word[2:], at)
		case !strings.HasPrefix(word, "-"):
			f.loaded(word, at)
		}
	}
}

// loaded covers a file that a variable or a setting names as code, whatever its name, if it exists.
func (f *Follower) loaded(word string, at scope) {
	for _, path := range f.candidates(word, at) {
		switch file := f.view.Stat(path); {
		case file.State == snapshot.Folder:
		case file.State == snapshot.Absent:
			f.module(path, javascript, isCodeName(path) && !strings.Contains(word, unknown))
		case extensionLanguage(path) == "" && !isConfigName(path) && !isCodeName(path):
			f.script(f.view.Read(path), shell)
		default:
			f.script(f.view.Read(path), "")
		}
	}
}

// searchedFolder covers the programs in a folder of the workspace that is put on PATH.
func (f *Follower) searchedFolder(word string, at scope) {
	if strings.Contains(word, unknown) {
		return
	}
	for _, dir := range f.candidates(word, at) {
		folder := f.view.Stat(dir)
		if folder.State != snapshot.Folder {
			continue
		}
		if (strings.Contains(dir, "node_modules") || strings.Contains(dir, "venv")) && f.view.Untracked(folder.Real) {
			f.Note("runs installed programs from %s, which are not covered", f.view.Name(dir))
			continue
		}
		for _, match := range f.view.Glob(dir, "*") {
			if match.State != snapshot.Regular || isProgram(match.File) || dir != f.view.Root {
				f.script(match.File, "")
			}
		}
	}
}

// projectVariable resolves the variables by which agents and editors name the project's folder.
func (f *Follower) projectVariable(name string) (string, bool) {
	if hasSuffix(name, "_PROJECT_DIR _WORKSPACE") || oneOf(name, "workspaceFolder workspaceRoot GEMINI_CWD cwd") {
		return f.view.Start, true
	}
	return "", false
}

func (f *Follower) lookup(name string, at scope) (value string, known bool) {
	if value, ok := f.vars[name]; ok {
		return value, true
	}
	switch {
	case (name == "0" || name == "BASH_SOURCE") && at.script != "":
		return at.script, true
	case name == "PWD":
		return f.dir(), true
	case name == "HOME" || name == "userHome":
		return homeMark, true
	case name == "/" || name == "pathSeparator":
		return "/", true
	}
	if dir, ok := f.projectVariable(name); ok {
		return dir, true
	}
	return unknown, false
}

// substitute expands what agents expand in config: $NAME, ${NAME}, ${NAME:-default}, ${env:NAME} and {env:NAME}.
func (f *Follower) substitute(text string) string {
	if !strings.ContainsAny(text, "${") || strings.ContainsAny(text, " \n") && !strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "$") {
		// Longer text is code for a shell, which expands it itself.
		return strings.TrimPrefix(text, "file://")
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "${env:", "${"), "{env:", "${")
	var out strings.Builder
	for out.Len() < 64<<10 {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			break
		}
		name, after, closed := strings.Cut(strings.TrimPrefix(rest, "{"), "}")
		if !strings.HasPrefix(rest, "{") || !closed {
			after = strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
			name = rest[:len(rest)-len(after)]
		}
		name, fallback, hasFallback := strings.Cut(name, ":-")
		switch value, known := f.lookup(name, scope{}); {
		case name == "":
			out.WriteString("$")
		case !known && hasFallback:
			out.WriteString(fallback)
		default:
			out.WriteString(value)
		}
		text = after
	}
	return strings.TrimPrefix(out.String(), "file://")
}

func isDotenv(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	return strings.HasPrefix(name, ".env.") && extensionLanguage(name) == "" || filepath.Ext(name) == ".env"
}

// coverDotenv covers a file of plain assignments by its names, and by the values that run code or redirect,
// so that a rotated password changes nothing. It reports false if a shell could run any of the file.
func (f *Follower) coverDotenv(file *snapshot.File) bool {
	document, err := parse.Dotenv(file.Data)
	if err != nil || file.Data == nil || !onlyAssigns(string(file.Data)) {
		return false
	}
	var meaning []parse.Field
	for _, field := range document.Root.Members() {
		if !RunsCode(field.Key) && !Redirects(field.Key) {
			field.Value = parse.NewString("")
		} else if key := file.Path + "\x00" + field.Key; !f.followed[key] {
			f.followed[key] = true
			f.variable(field.Key, f.substitute(field.Value.Text), scope{})
		}
		meaning = append(meaning, field)
	}
	f.Part(file, "variables", parse.NewObject(meaning...).AppendJSON(nil, true))
	if key := file.Path + "\x00 dotenv"; !f.followed[key] {
		f.followed[key], f.dotenvs = true, append(f.dotenvs, dotenv{file, document.Root})
	}
	return true
}

type dotenv struct {
	file   *snapshot.File
	values *parse.Value
}

// asCommand is no variable's name.
const asCommand = ""

// coverCommandValues covers the values in .env files that shell code runs, as in `. ./.env; $FORMATTER`.
func (f *Follower) coverCommandValues() {
	if len(f.dotenvs) == 0 {
		return
	}
	isRun := map[string]bool{}
	for names := []string{asCommand}; len(names) > 0; names = names[1:] {
		if !isRun[names[0]] {
			isRun[names[0]], names = true, append(names, f.feeders[names[0]]...)
		}
	}
	for _, env := range f.dotenvs {
		for _, field := range env.values.Members() {
			if isRun[field.Key] {
				f.Part(env.file, "value of "+field.Key, []byte(field.Value.Text))
			}
		}
	}
}

func onlyAssigns(text string) bool {
	for line := range strings.Lines(text) {
		if line = strings.TrimPrefix(strings.TrimSpace(line), "export "); line == "" || line[0] == '#' {
			continue
		}
		name, value, assigns := strings.Cut(line, "=")
		special := " \t;&|<>()`\\\"'"
		if len(value) >= 2 && value[0] == value[len(value)-1] && (value[0] == '"' || value[0] == '\'') {
			special, value = "`\\"+value[:1], value[1:len(value)-1]
		}
		if !assigns || strings.ContainsAny(name, " \t;&|<>()`$/\\\"'[") || strings.ContainsAny(value, special) || strings.Contains(value, "$(") || strings.Contains(value, "$[") {
			return false
		}
	}
	return true
}
