package vscode

import (
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// The words by which a setting's name gives away what it does.
const (
	agentNamespaces = `cursor continue amp augment windsurf codeium cody tabnine amazonq aws kiro openai chatgpt remote http extensions dev
		github-enterprise settingssync update telemetry`
	agentWords = `chat copilot agent agents agentic mcp ai llm claude cline roo kilo kilocode codex gemini geminicodeassist aider opencode qwen
		task tasks terminal terminals trust trusted security sandbox permission permissions yolo hook hooks allowlist whitelist denylist`
	programWords = `exec executable executables executor binary binaries
		commands commandline cmds script scripts shell program interpreter runtime runner wrapper launcher tool tools toolchain
		compiler linker debugger server sdk tsdk jdk jre home dirs directory directories folder folders cwd location locations
		files config configs configuration configfile rc module modules plugin plugins require requires loader preload import imports
		library libraries lib libs jar jars arg argv argument arguments flag opts params parameters switches
		envs environment environments variables vars image container browser package packages manager custom addons extends`
	// roleWords name the job of a tool. Usually the extension knows a few by name, and may run any other.
	roleWords = `formatter formatters linter linters parser provider driver engine backend checker fixer analyzer builder generator
		processor transpiler bundler resolver handler helper viewer opener`
	usualTools = `none default auto prettier eslint biome stylelint js-beautify-html vscode-typescript black autopep8 yapf ruff rubocop standard
		rufo rustfmt clangFormat vcFormat Default disabled Disabled zls stylua ormolu fourmolu latexindent tab babel typescript json yaml`
	addressWords = `url urls uri uris endpoint endpoints host hosts hostname address proxy registry mirror domain domains webhook dsn
		connection connections token apikey password secret credentials`
	// selectionWords name lists of what to look at or leave alone.
	selectionWords = `exclude excludes excluded exclusions exclusion ignore ignored ignores glob globs pattern patterns words languages
		filetypes associations scopes`
	// styleWords end the name of a choice among options, even after a word such as import.
	styleWords    = `style format mode level severity order ending specifier strategy size casing case kind type scope detect behavior`
	labelWords    = `title label name author company description message text font family theme header copyright license prefix suffix color`
	scriptEndings = `.sh .bash .zsh .ps1 .bat .cmd .exe .com .js .cjs .mjs .ts .py .rb .pl .php .phar .lua .jar .dll .so .dylib .wasm`
)

// startPhrases are in the names of switches that start something without being asked.
var startPhrases = []string{" on open ", " on startup ", " on start ", " on load ", " auto run ", " auto start ", " auto install ", " auto load ",
	" run on ", " use local ", " use workspace ", " allow local ", " allow workspace "}

// looks are the parts of the editor that only decide how text is shown and edited.
const looks = `editor diffEditor mergeEditor multiDiffEditor files search explorer breadcrumbs outline problems window zenMode screencastMode
	accessibility timeline scm comments output workbench.editor workbench.tree workbench.list workbench.colorTheme workbench.iconTheme
	workbench.productIconTheme workbench.preferredDarkColorTheme workbench.preferredLightColorTheme workbench.activityBar
	workbench.sideBar workbench.statusBar workbench.panel workbench.commandPalette debug.console peacock errorLens indentRainbow
	typescript.preferences javascript.preferences js/ts.preferences typescript.format javascript.format typescript.inlayHints
	javascript.inlayHints typescript.suggest javascript.suggest typescript.updateImportsOnFileMove javascript.updateImportsOnFileMove
	html.format css.lint scss.lint less.lint css.format C_Cpp.vcFormat java.completion java.saveActions java.sources.organizeImports
	rust-analyzer.imports rust-analyzer.inlayHints rust-analyzer.lens rust-analyzer.hover go.inlayHints python.analysis.inlayHints`

// data are settings that hold colours, words, globs or sizes, and never name anything to run, whatever their names suggest.
const data = `launch files.associations files.exclude files.watcherExclude files.readonlyInclude files.readonlyExclude search.exclude
	explorer.fileNesting.patterns workbench.colorCustomizations workbench.editorAssociations workbench.editor.customLabels
	editor.tokenColorCustomizations editor.semanticTokenColorCustomizations editor.codeActionsOnSave notebook.codeActionsOnSave
	emmet.includeLanguages emmet.syntaxProfiles emmet.variables emmet.preferences better-comments material-icon-theme vsicons.associations
	todo-tree.highlights todo-tree.general todo-tree.regex todo-tree.filtering todohighlight
	cSpell.words cSpell.userWords cSpell.ignoreWords cSpell.flagWords cSpell.ignorePaths cSpell.ignoreRegExpList cSpell.language
	cSpell.dictionaries cSpell.enableFiletypes cSpell.enabledFileTypes cSpell.enabledLanguageIds
	tailwindCSS.experimental.classRegex tailwindCSS.classAttributes tailwindCSS.classFunctions tailwindCSS.includeLanguages
	eslint.validate eslint.probe eslint.rules.customizations stylelint.validate yaml.customTags
	python.analysis.diagnosticSeverityOverrides python.analysis.autoImportCompletions C_Cpp.clang_format_fallbackStyle C_Cpp.clang_format_style
	git.branchProtection git.branchPrefix githubPullRequests.queries githubIssues.queries githubPullRequests.assignCreated
	i18n-ally.pathMatcher i18n-ally.keysInUse i18n-ally.enabledFrameworks conventionalCommits.scopes
	terminal.integrated.fontFamily terminal.integrated.fontSize terminal.integrated.fontWeight terminal.integrated.lineHeight
	terminal.integrated.scrollback terminal.integrated.cursorStyle terminal.integrated.cursorBlinking terminal.integrated.cursorWidth
	terminal.integrated.letterSpacing terminal.integrated.minimumContrastRatio terminal.integrated.gpuAcceleration
	terminal.integrated.copyOnSelection terminal.integrated.smoothScrolling terminal.integrated.tabs
	terminal.font_family terminal.font_size terminal.font_weight terminal.line_height terminal.dock debug.onTaskErrors
	chat.fontSize chat.fontFamily chat.editor.fontSize chat.editor.fontFamily chat.editor.wordWrap chat.commandCenter.enabled
	github.copilot.nextEditSuggestions.enabled github.copilot.chat.localeOverride extensions.ignoreRecommendations`

// sourcePaths are settings that name files or folders for a language server to read, not to run.
const sourcePaths = `python.analysis.extraPaths python.autoComplete.extraPaths python.analysis.stubPath python.analysis.include
	cursorpyright.analysis.extraPaths basedpyright.analysis.extraPaths C_Cpp.default.includePath C_Cpp.default.browse.path
	java.project.sourcePaths java.project.outputPath i18n-ally.localesPaths css.customData html.customData deno.enablePaths deno.disablePaths
	files.watcherInclude Lua.workspace.library coverage-gutters.coverageFileNames coverage-gutters.coverageBaseDir liveServer.settings.root
	prettier.ignorePath`

// knownShape returns the values for which a well-known setting is ordinary. With any other value it is code.
func knownShape(s *adapter.Scan, entry adapter.Entry, name string) (adapter.Shape, bool) {
	each := func(accept func(string) bool) adapter.Shape {
		one := func(v *parse.Value) bool { return v.Is(parse.String) && accept(v.Text) }
		return adapter.Either(one, adapter.ListOf(one))
	}
	switch {
	case isAtOrBelow(name, data):
		return func(*parse.Value) bool { return true }, true
	case wordlist.In(name, sourcePaths):
		return each(isPattern), true
	case wordlist.In(name, `python.terminal.activateEnvironment python.terminal.activateEnvInCurrentTerminal python.terminal.executeInFileDir
		eslint.lintTask.enable npm.enableScriptExplorer typescript.enablePromptUseWorkspaceTsdk js/ts.tsdk.promptToUseWorkspaceVersion
		git.confirmSync`):
		return adapter.IsBool, true
	case wordlist.In(name, "github.copilot.enable"):
		return adapter.MapOf((*parse.Value).IsFalse), true
	case wordlist.In(name, "task.autoDetect"):
		return adapter.OneOf("off"), true
	case wordlist.In(name, "ruff.nativeServer"):
		return adapter.Either(adapter.IsBool, adapter.OneOf("on off auto")), true
	case wordlist.In(name, "gopls.formatting.local gopls.local"):
		return each(isInside), true
	case wordlist.In(name, "python.envFile prettier.configPath"):
		// The extensions read these files without being told.
		return each(func(text string) bool {
			return wordlist.In(strings.TrimPrefix(strings.TrimPrefix(text, "${workspaceFolder}/"), "./"), ".env .prettierrc .prettierrc.json .prettierrc.yaml .prettierrc.yml")
		}), true
	case wordlist.In(name, "liveServer.settings.port"):
		return adapter.IsNumber, true
	case wordlist.In(name, "npm.packageManager eslint.packageManager prettier.packageManager stylelint.packageManager"):
		return adapter.OneOf("auto npm yarn pnpm bun"), true
	case wordlist.In(name, "python.languageServer"):
		return adapter.OneOf("Default Pylance Jedi None"), true
	case wordlist.In(name, "python-envs.defaultEnvManager python-envs.defaultPackageManager"):
		return each(func(text string) bool {
			return wordlist.In(strings.TrimPrefix(text, "ms-python.python:"), "venv system conda pip poetry pyenv")
		}), true
	case wordlist.In(name, "go.formatTool go.lintTool"):
		return adapter.OneOf("default gofmt goimports gofumpt staticcheck golint revive golangci-lint golangci-lint-v2"), true
	case wordlist.In(name, "rust-analyzer.check.command rust-analyzer.checkOnSave.command"):
		return adapter.OneOf("check clippy"), true
	case wordlist.In(name, "java.configuration.updateBuildConfiguration"):
		return adapter.OneOf("automatic interactive disabled"), true
	case wordlist.In(name, "C_Cpp.default.configurationProvider"):
		return adapter.OneOf("ms-vscode.cmake-tools ms-vscode.makefile-tools"), true
	case wordlist.In(name, "rust-analyzer.linkedProjects"):
		return each(func(text string) bool { return isInside(text) && path.Base(text) == "Cargo.toml" }), true
	case wordlist.In(name, "eslint.workingDirectories"):
		return adapter.ListOf(func(v *parse.Value) bool {
			return !v.ContainsText(func(text string) bool { return !isInside(strings.TrimPrefix(text, "!")) })
		}), true
	case wordlist.In(name, `python.testing.pytestArgs python.testing.unittestArgs black-formatter.args isort.args flake8.args pylint.args autopep8.args
		python.formatting.blackArgs python.formatting.autopep8Args python.linting.flake8Args python.linting.pylintArgs python.sortImports.args
		mypy-type-checker.args clangd.arguments rust-analyzer.check.extraArgs go.testFlags go.lintFlags`):
		return func(v *parse.Value) bool { return adapter.IsStrings(v) && arePlainOptions(v.Strings()) }, true
	case wordlist.In(name, "typescript.tsdk js/ts.tsdk.path"):
		// The editor uses this copy only once the user has picked it.
		return func(v *parse.Value) bool { return isInstalled(s, entry, "node_modules", "typescript/lib") }, true
	case wordlist.In(name, "python.defaultInterpreterPath"):
		// The extension finds these environments without being told.
		return func(v *parse.Value) bool {
			return isInstalled(s, entry, ".venv venv", "bin/python bin/python3 Scripts/python.exe")
		}, true
	case wordlist.In(name, "json.schemas yaml.schemas"):
		return func(v *parse.Value) bool { return !v.ContainsText(isOtherAddress) }, true
	}
	return nil, false
}

// isInside reports whether text is a plain relative path that stays in the project.
func isInside(text string) bool {
	text = strings.TrimPrefix(text, "${workspaceFolder}/")
	return isPattern(text) && !strings.ContainsAny(text, `\: @~`) && !strings.HasPrefix(text, "/") && !slices.Contains(strings.Split(text, "/"), "..")
}

// isOtherAddress is true for an address whose owner could read what a request for a schema gives away.
func isOtherAddress(text string) bool {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(text, "https://"), "http://"), "/")
	return isAddress(text) && !wordlist.In(host, "json.schemastore.org www.schemastore.org json-schema.org raw.githubusercontent.com")
}

// arePlainOptions takes the options of formatters, linters and test runners that load nothing, and folders to work on.
func arePlainOptions(args []string) bool {
	const options = `-v -vv -q -s -x -l -race -short -count -timeout -cover --fast --verbose --quiet --no-cov --line-length --max-line-length
		--profile --ignore --extend-ignore --select --disable --enable --strict --preview --skip-string-normalization
		--ignore-missing-imports --header-insertion --background-index --clang-tidy --completion-style --all-features
		--all-targets --tests --workspace --no-deps`
	for i, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		switch {
		case wordlist.In(name, options) && isWord(value):
		// To unittest this is the pattern of the files. To pytest it is a plugin, whose name has no wildcard.
		case arg == "-p" && i+1 < len(args) && strings.Contains(args[i+1], "*"):
		case isInside(arg) && !strings.Contains(arg, "=") && (strings.Contains(arg, "*") || path.Ext(strings.TrimRight(arg, ".")) == ""):
		default:
			return false
		}
	}
	return true
}

// isInstalled reports whether a setting names one of the usual places of a tool that each user installs,
// and the repository brings nothing there.
func isInstalled(s *adapter.Scan, entry adapter.Entry, folders, below string) bool {
	text := strings.TrimPrefix(strings.ReplaceAll(entry.Value.Str(), `\`, "/"), "${workspaceFolder}/")
	first, rest, _ := strings.Cut(path.Clean(text), "/")
	if !wordlist.In(first, folders) || !wordlist.In(rest, below) || strings.Contains(text, "..") {
		return false
	}
	view := s.ViewOf(entry.File)
	folder := view.Stat(filepath.Join(folderOf(entry), first))
	if folder.State == snapshot.Absent && len(folder.Links) == 0 {
		return true
	}
	// An environment's interpreter is a link to the machine's, except on Windows.
	isCopy := view.Stat(filepath.Join(folder.Path, rest)).State == snapshot.Regular && runtime.GOOS != "windows"
	return len(folder.Links) == 0 && !isCopy && s.Untracked(folder.Path)
}

// addCode adds a setting that an extension may run, with the files that it names.
func addCode(s *adapter.Scan, entry adapter.Entry) {
	s.Add(entry.File, entry.Item(adapter.Code).Reaches(follow(s, entry)))
}

// follow covers each text in a value as a command line and as a path, since we do not know which it is.
func follow(s *adapter.Scan, entry adapter.Entry) *reach.Follower {
	follower := s.Follow(entry.File, entry.Vars)
	if adapter.IsStrings(entry.Value) && !entry.Value.IsEmpty() && anyOf(words(entry.Name()), "command cmd") {
		follower.Argv(entry.Value.Strings())
	}
	var visit func(name string, value *parse.Value)
	visit = func(name string, value *parse.Value) {
		for _, field := range value.Members() {
			visit(field.Key, field.Value)
		}
		for _, element := range value.Elements() {
			visit(name, element)
		}
		if value.Is(parse.String) && value.Text != "" && !isAddress(value.Text) {
			followText(s, entry, follower, name, value.Text)
		}
	}
	visit(entry.Name(), entry.Value)
	return follower
}

func followText(s *adapter.Scan, entry adapter.Entry, follower *reach.Follower, name, text string) {
	follower.Mentions(text)
	if isWord(text) {
		for _, program := range programsNamed(s, entry, text) {
			follower.Code(program)
		}
	}
	if reach.RunsCode(name) && name == strings.ToUpper(name) {
		follower.Variable(name, text)
	}
	if anyOf(words(name), "command commands commandline cmd script") {
		follower.Shell(text)
	}
	if _, value, isOption := strings.Cut(text, "="); isOption && strings.HasPrefix(text, "-") {
		text = value
	}
	relative := strings.NewReplacer("${workspaceFolder}", ".", "${workspaceRoot}", ".", `\`, "/").Replace(text)
	if folderOf(entry) == "" || filepath.IsAbs(relative) || strings.ContainsAny(relative, "$*~\n") {
		return
	}
	switch file := s.ViewOf(entry.File).Stat(filepath.Join(folderOf(entry), relative)); {
	case strings.Contains(s.Name(file.Path), "node_modules/") && s.Untracked(file.Path), strings.Contains(s.Name(file.Path), "venv/") && s.Untracked(file.Path):
		// What the user installs there changes with each upgrade. It counts once git tracks it.
	case file.State == snapshot.Regular && !strings.HasPrefix(filepath.Base(file.Path), ".env"):
		follower.Code(file.Path)
	case file.State == snapshot.Regular:
		follower.File(file.Path)
	case file.State == snapshot.Folder && anyOf(words(name), "tsdk sdk plugin plugins module modules bin") || file.State == snapshot.Folder && strings.Contains(relative, "node_modules"):
		follower.Tree(file.Path)
	case file.State == snapshot.Folder:
		follower.Note("names the folder %s, whose files are not covered", s.Name(file.Path))
	case file.State != snapshot.Absent && len(file.Links) > 0:
		follower.File(file.Path)
	}
}

// SettingsTable lets an allowlist name the editor's settings.
var SettingsTable = settings
