package opencode

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// user reads the user's layers. They lie between the project's, whose turns are marked for the merge.
func (l loader) user() {
	env, global := l.Env, l.fork.configDir(l.Env)
	l.places()
	names := []string{"config.json", "opencode.json", "opencode.jsonc"}
	if l.fork == kilo {
		l.userLegacy()
		names = slices.Insert(names, 1, "kilo.json", "kilo.jsonc")
	}
	l.turnOf(legacyLayer)
	if env.UserConfig != "" {
		l.configs(l.UserFile(env.UserConfig))
	} else {
		l.configs(l.Files(global, names...))
	}
	l.configs(l.UserFile(env.Path(l.fork.variable("CONFIG"))))
	l.turnOf(filesLayer)
	l.agentFiles(adapter.File{File: l.User().Stat(global)})
	l.turnOf(foldersLayer)
	for _, folder := range l.Folders(env.Home, l.fork.folderNames()...) {
		l.folder(folder)
	}
	if dir := env.Path(l.fork.variable("CONFIG_DIR")); dir != "" {
		l.folder(adapter.File{File: l.User().Stat(dir)})
	}
	l.inline("CONFIG_CONTENT", "", "")
	l.configs(l.Files(l.fork.managedDir(env), l.fork.fileNames()...))
	l.inline("PERMISSION", `{"permission":`, "}")
}

func virtualFile(name, content string) adapter.File {
	return adapter.File{File: &snapshot.File{Path: name, State: snapshot.Regular, Data: []byte(content)}}
}

func (l loader) turnOf(layer string) {
	l.Add(virtualFile("("+layer+")", ""), adapter.Item{Kind: adapter.Inert, Table: turnTable, Key: []string{layer}})
}

// inline reads config that a variable holds.
func (l loader) inline(suffix, before, after string) {
	if name := l.fork.variable(suffix); l.Env.Getenv(name) != "" {
		l.userConfig(virtualFile("$"+name, before+l.Env.Getenv(name)+after))
	}
}

// places hands the merge the folders that rules name. With ~ left as it is, a project could get past the
// user's rule for ~/.ssh by spelling that folder out.
func (l loader) places() {
	data := l.fork.dataDir(l.Env)
	plans, err := filepath.Rel(l.Root, filepath.Join(data, "plans"))
	if err != nil {
		plans = filepath.Join(data, "plans")
	}
	folders := parse.NewList(l.Env.Home, l.fork.configDir(l.Env), data, plans, filepath.Join(os.TempDir(), string(l.fork))) //nolint:forbidigo // a repeat's key has it
	l.Add(virtualFile("(places)", ""), adapter.Item{Kind: adapter.Inert, Table: placesTable, Value: folders})
}

// userConfig reads one of the user's config files. Only the rules are taken with their tokens replaced,
// since elsewhere a token stands for a secret, which must not reach a receipt.
func (l loader) userConfig(file adapter.File) {
	text := string(file.Data)
	if !hasToken(text) {
		l.Load([]adapter.File{file}, adapter.Dialect{}, l.fork.table())
		return
	}
	doc, ok := l.Parse(virtualFile(file.Path, l.substitute(text, filepath.Dir(file.Path))), adapter.Dialect{})
	if !ok {
		return
	}
	var written *parse.Value
	if document, err := l.Decode(file, adapter.JSON); err == nil {
		written = document.Root
	}
	root := parse.NewObject()
	for _, field := range doc.Root.Members() {
		if !wordlist.In(field.Key, ruleKeys) {
			field.Value = written.Get(field.Key)
		}
		if field.Value != nil {
			root.Fields = append(root.Fields, field)
		}
	}
	doc.Root = root
	l.Apply(doc.Top(l.fork.table()))
}

// substitute replaces {env:NAME} and then {file:PATH} in the text of a config file in dir.
func (l loader) substitute(text, dir string) string {
	for _, token := range parse.Tokens(text, envToken) {
		text = strings.ReplaceAll(text, envToken+token.Text+"}", l.Env.Getenv(token.Text))
	}
	for _, token := range parse.Tokens(text, fileToken) {
		content := l.User().Read(l.locate(dir, token.Text)).Data
		quoted := parse.NewString(strings.TrimSpace(string(content))).AppendJSON(nil, false)
		text = strings.ReplaceAll(text, fileToken+token.Text+"}", string(quoted[1:len(quoted)-1]))
	}
	return text
}

// locate returns what a path in a config file in dir names.
func (l loader) locate(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(l.Env.Home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
