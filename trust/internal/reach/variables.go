package reach

import (
	"path/filepath"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// homeMark begins a word that lies in the user's home folder, which no repository controls.
const homeMark = "~"

// RunsCode reports whether an environment variable can make a program load or start code.
func RunsCode(name string) bool {
	name = strings.ToUpper(name)
	return wordlist.In(name, `PATH ENV SHELL HOME USERPROFILE COMSPEC ZDOTDIR IFS PS4 CDPATH SHELLOPTS CLASSPATH EDITOR VISUAL PAGER BROWSER
		LESSOPEN LESSCLOSE CC CXX MAKEFILES MAKEFLAGS GOFLAGS GOENV GOROOT GOTOOLCHAIN RUSTC RUSTFLAGS OPENSSL_CONF GCONV_PATH
		NODE_OPTIONS NODE_PATH NODE_CLI_FLAGS _FORCE_NODE_OPTIONS VIRTUAL_ENV GEM_HOME GEM_PATH BUNDLE_GEMFILE PHPRC
		PHP_INI_SCAN_DIR JAVA_HOME JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS MAVEN_OPTS GRADLE_OPTS SANDBOX_FLAGS
		DOTNET_STARTUP_HOOKS PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONWARNINGS PYTHONBREAKPOINT PYTHONPYCACHEPREFIX`) ||
		wordlist.StartsWith(name, "LD_ DYLD_ BASH_ENV BASH_FUNC_ BASHOPTS GIT_ XDG_ PERL RUBY LUA_ CORECLR_ ELECTRON_ BUN_ DENO_ CARGO_ RUSTC_ NPM_CONFIG_ YARN_ PNPM_ COREPACK_") ||
		wordlist.EndsWith(name, "_COMMAND _CMD _ASKPASS _SHELL _SHELL_PREFIX _PAGER _EDITOR _WRAPPER _EXECUTABLE _PRELOAD _HELPER")
}

// Redirects reports whether an environment variable moves where tools and agents connect, or whom they trust.
// An application's own addresses, such as DATABASE_URL, are not among them.
func Redirects(name string) bool {
	name = strings.ToUpper(name)
	// Bundlers copy these into the project's own pages. No tool takes an address from them.
	if wordlist.StartsWith(name, "NEXT_PUBLIC_ NUXT_PUBLIC_ EXPO_PUBLIC_ REACT_APP_ VUE_APP_ VITE_") {
		return false
	}
	return wordlist.In(name, "GOPROXY GOSUMDB GONOSUMDB GOPRIVATE GOINSECURE SSLKEYLOGFILE KUBECONFIG TMPDIR GH_HOST GH_CONFIG_DIR") ||
		wordlist.StartsWith(name, "SSL_CERT_ NODE_TLS_ NODE_EXTRA_ PIP_ PIPX_ UV_ DOCKER_ OTEL_ AWS_ENDPOINT_ AWS_CONFIG_ AWS_SHARED_") ||
		wordlist.EndsWith(name, "_PROXY _CA_BUNDLE _BASE_URL _API_BASE _API_URL _ENDPOINT _REGISTRY _INDEX_URL _CUSTOM_HEADERS")
}

func (w *walker) variable(name, value string, at scope) {
	w.proveVariable(name, value, at)
	if at.exported {
		w.proof.exported = append(w.proof.exported, value)
	}
	if !RunsCode(name) {
		if isCodeName(value) && (at.exported || w.guesses) {
			w.argument(value, at)
		}
		return
	}
	for _, word := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" :;,=\"'", r) }) {
		switch {
		case name == "PATH":
			w.searchedFolder(word, at)
		case name == "PYTHONPATH" && !strings.Contains(word, unknown):
			w.moduleDirs = append(w.moduleDirs, w.absolute(word))
			w.shadowedLibrary(w.absolute(word))
		case name == "HOME" || name == "ZDOTDIR":
			for file := range strings.FieldsSeq(".profile .bashrc .bash_profile .zshenv .zshrc .npmrc .gitconfig") {
				w.loaded(word+"/"+file, at)
			}
		case strings.HasPrefix(word, "-r."):
			w.loaded(word[2:], at)
		case !strings.HasPrefix(word, "-"):
			w.loaded(word, at)
		}
	}
}

// loaded covers a file that a variable or a setting names as code, whatever its name, if it exists.
func (w *walker) loaded(word string, at scope) {
	for _, path := range w.candidates(word, at) {
		switch file := w.view.Stat(path); {
		case file.State == snapshot.Folder:
		case file.State == snapshot.Absent:
			w.module(path, javascript, isCodeName(path) && !strings.Contains(word, unknown))
		case extensionLanguage(path) == "" && !isConfigName(path) && !isCodeName(path):
			w.script(w.view.Read(path), shell)
		default:
			w.script(w.view.Read(path), "")
		}
	}
}

// searchedFolder covers the programs in a folder of the workspace that is put on PATH.
func (w *walker) searchedFolder(word string, at scope) {
	if strings.Contains(word, unknown) {
		return
	}
	for _, dir := range w.candidates(word, at) {
		folder := w.view.Stat(dir)
		if folder.State != snapshot.Folder {
			continue
		}
		if (strings.Contains(dir, "node_modules") || strings.Contains(dir, "venv")) && w.view.Untracked(folder.Real) {
			continue
		}
		for _, match := range w.view.Glob(dir, "*") {
			if match.State != snapshot.Regular || isProgram(match.File) || dir != w.view.Root {
				w.script(match.File, "")
			}
		}
	}
}

// agentVariables are those that agents and editors are known to set to the project's folder.
const agentVariables = `CLAUDE_PROJECT_DIR GEMINI_PROJECT_DIR GEMINI_CWD CURSOR_PROJECT_DIR QWEN_PROJECT_DIR CODEWHALE_WORKSPACE
	workspaceFolder workspaceRoot`

// withPlainVariables respells the variables of cmd and PowerShell, %NAME% and $env:NAME, as ${NAME} and $NAME.
func withPlainVariables(text string) string {
	text = strings.NewReplacer("$env:", "$", "$Env:", "$", "$ENV:", "$").Replace(text)
	const maxParts = 64
	parts := strings.SplitN(text, "%", maxParts)
	for i := 1; i < len(parts)-1; i++ {
		if name := parts[i]; wordlist.EndsWith(name, "_PROJECT_DIR _PLUGIN_ROOT _SKILL_DIR _WORKSPACE") && !strings.ContainsAny(name, ` /\`) {
			text = strings.ReplaceAll(text, "%"+name+"%", "${"+name+"}")
		}
	}
	return text
}

// projectVariable resolves the variables by which agents and editors name the project's folder.
func (w *walker) projectVariable(name string) (string, bool) {
	if wordlist.EndsWith(name, "_PROJECT_DIR _WORKSPACE") || wordlist.In(name, "workspaceFolder workspaceRoot GEMINI_CWD cwd") {
		return w.view.Start, true
	}
	return "", false
}

func (w *walker) lookup(name string, at scope) (value string, known bool) {
	w.proof.used = append(w.proof.used, name)
	if value, ok := w.vars[name]; ok {
		return value, true
	}
	// Only the agents' own variables are certain, and $0 in a sourced script is that of another.
	if _, isLike := w.projectVariable(name); isLike && !wordlist.In(name, agentVariables) || name == "0" && (w.sourced || at.inline) ||
		name == "PWD" && (len(w.dirs) > 1 || w.roams || at.repeats) {
		w.proof.used = append(w.proof.used, guessed)
	}
	switch {
	case (name == "0" || name == "BASH_SOURCE") && at.script != "":
		return at.script, true
	case name == "PWD":
		return w.dir(), true
	case name == "HOME" || name == "userHome":
		return homeMark, true
	case name == "/" || name == "pathSeparator":
		return "/", true
	}
	if dir, ok := w.projectVariable(name); ok {
		return dir, true
	}
	return unknown, false
}

// substitute expands what agents expand in config: $NAME, ${NAME}, ${NAME:-default}, ${env:NAME} and {env:NAME}.
func (w *walker) substitute(text string) string {
	if !w.released && strings.ContainsAny(text, "%$") && !strings.Contains(text, " ") {
		text = withPlainVariables(text)
	}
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
		switch value, known := w.lookup(name, scope{}); {
		case name == "":
			out.WriteString("$")
		case !known && hasFallback:
			w.proof.hasFallback = true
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
func (w *walker) coverDotenv(file *snapshot.File) bool {
	document, err := parse.Dotenv(file.Data)
	if err != nil || file.Data == nil || !onlyAssigns(string(file.Data)) {
		return false
	}
	var meaning []parse.Field
	for _, field := range document.Root.Members() {
		if !RunsCode(field.Key) && !Redirects(field.Key) {
			field.Value = parse.NewString("")
		} else if key := file.Path + "\x00" + field.Key; !w.followed[key] {
			w.followed[key] = true
			w.variable(field.Key, w.substitute(field.Value.Text), scope{})
		}
		meaning = append(meaning, field)
	}
	w.part(file, "variables", parse.NewObject(meaning...).AppendJSON(nil, true))
	if key := file.Path + "\x00 dotenv"; !w.followed[key] {
		w.followed[key], w.dotenvs = true, append(w.dotenvs, dotenv{file, document.Root})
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
func (w *walker) coverCommandValues() {
	if len(w.dotenvs) == 0 {
		return
	}
	isRun := map[string]bool{}
	for names := []string{asCommand}; len(names) > 0; names = names[1:] {
		if !isRun[names[0]] {
			isRun[names[0]], names = true, append(names, w.feeders[names[0]]...)
		}
	}
	for _, env := range w.dotenvs {
		for _, field := range env.values.Members() {
			if isRun[field.Key] {
				w.part(env.file, "value of "+field.Key, []byte(field.Value.Text))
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
