package opencode

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// At start, each program installs its own plugin package into a config folder, with whatever else the
// folder's package.json names.
const (
	ownPackages      = "@opencode-ai/plugin @kilocode/plugin"
	dependencyGroups = "dependencies devDependencies optionalDependencies peerDependencies"
)

// packages adds what decides that install, and what came of it unless the agent made it.
func (l loader) packages(folder adapter.File) {
	hasCode := l.hasCode(folder)
	namesOwn := false
	for _, file := range l.below(folder, "package.json") {
		namesOwn = l.manifest(file, hasCode)
	}
	if l.covered != nil {
		// The main checkout's own install is no item. Packages that git tracks there came with a pull.
		for _, modules := range l.ViewOf(folder).Find(folder.Path, "node_modules") {
			if modules.State == snapshot.Folder && !l.Untracked(modules.Real) {
				l.CodeFolder(adapter.File{File: modules.File, Above: folder.Above}, "packages in "+l.Name(modules.Path), "")
			}
		}
		return
	}
	if l.fork == openCode || hasCode {
		l.registrySettings(folder)
	}
	locks := l.Below(folder, "package-lock.json", "npm-shrinkwrap.json", "yarn.lock")
	for _, modules := range l.Folders(folder.Path, "node_modules") {
		if !l.madeHere(modules) || !l.isInstalling(folder) && (!namesOwn || !l.isListed(folder, modules)) {
			l.CodeFolder(modules, "packages in "+l.Name(modules.Path), "")
			continue
		}
		locks = slices.DeleteFunc(locks, func(lock adapter.File) bool {
			return filepath.Base(lock.Path) == "package-lock.json" && l.madeHere(lock)
		})
		if hasCode {
			l.Add(modules, adapter.Item{Kind: adapter.Code, Key: []string{"(installed)"}, Title: "packages in " + l.Name(modules.Path), Installed: true,
				Summary: "were installed on this machine, and can be imported by the code beside them; they are not read"})
		}
	}
	for _, lock := range locks {
		if hasCode || !namesOwn || !l.madeHere(lock) {
			l.Opaque(lock, adapter.Code, "decides which packages the agent installs")
		}
	}
}

// hasCode reports whether any item so far runs a script that would import from the folder's node_modules.
func (l loader) hasCode(folder adapter.File) bool {
	prefix := l.Name(folder.Path) + "/"
	return slices.ContainsFunc(l.Items(), func(item adapter.Item) bool {
		return item.Kind == adapter.Code && slices.ContainsFunc(item.Covers, func(cover reach.Cover) bool { return strings.HasPrefix(cover.Path, prefix) })
	})
}

// manifest adds what a package.json asks for besides the agent's own package, and reports whether it names that.
func (l loader) manifest(file adapter.File, hasCode bool) (namesOwn bool) {
	doc, ok := l.Parse(file, adapter.Dialect{})
	if !ok {
		return false
	}
	asks := doc.Root.Without(strings.Fields("version private description license author type " + dependencyGroups)...)
	if asks.Get("exports") == nil {
		asks = asks.Without("name")
	}
	var names []string
	for group := range strings.FieldsSeq(dependencyGroups) {
		listed := doc.Root.Get(group)
		for own := range strings.FieldsSeq(ownPackages) {
			if isVersion(listed.Get(own).Str()) {
				namesOwn, listed = true, listed.Without(own)
			}
		}
		if listed != nil && !listed.IsEmpty() {
			asks.Fields = append(asks.Fields, parse.Field{Key: group, Value: listed})
		}
		for _, field := range listed.Members() {
			names = append(names, field.Key+"@"+field.Value.Str())
		}
	}
	if asks.IsEmpty() || !hasCode && asks.Without("scripts", "name", "exports", "imports", "main").IsEmpty() {
		return namesOwn
	}
	item := adapter.Item{Kind: adapter.Code, Value: asks, Summary: "steers the agent's install with " + adapter.Brief(asks.String())}
	if len(names) > 0 {
		item.Summary = "has the agent install, unpinned, " + adapter.Brief(strings.Join(names, ", "))
	}
	follower := l.Follow(file, nil)
	follower.Chdir(filepath.Dir(file.Path))
	for _, name := range names {
		follower.Installed([]string{"npx", "--", name})
	}
	asks.ContainsText(func(text string) bool {
		path, isLocal := strings.CutPrefix(text, "file:")
		if path = filepath.Join(filepath.Dir(file.Path), path); (isLocal || strings.HasPrefix(text, ".")) && !userdir.Within(path, file.Path) {
			follower.Code(path)
			Package(l.Scan, file, follower, path)
		}
		follower.Mentions(text)
		return false
	})
	l.Add(file, item.Reaches(follower))
	return namesOwn
}

// isVersion takes 1.2.3, with a range sign or a prerelease, and nothing that could name another package or a path.
func isVersion(spec string) bool {
	spec = strings.TrimLeft(spec, "^~")
	release, prerelease, _ := strings.Cut(strings.ToLower(spec), "-")
	return release != "" && release[0] != '.' && strings.Trim(release, "0123456789.") == "" &&
		strings.Trim(prerelease, "abcdefghijklmnopqrstuvwxyz0123456789.-") == "" && !strings.Contains(prerelease, ".t")
}

func (l loader) madeHere(file adapter.File) bool {
	return file.Above == "" && len(file.Links) == 0 && l.Untracked(file.Real)
}

// isInstalling reports whether either program holds its lock on the folder. Half an install has no other mark,
// and the lock is in the user's own state, where a repository cannot put it.
func (l loader) isInstalling(folder adapter.File) bool {
	sum := sha1.Sum([]byte("npm-install:" + folder.Path))
	return slices.ContainsFunc([]fork{openCode, kilo}, func(f fork) bool {
		return l.User().Stat(filepath.Join(f.stateDir(l.Env), "locks", hex.EncodeToString(sum[:])+".lock")).State == snapshot.Folder
	})
}

// isListed reports whether an installer's record names the agent's own package and all else in node_modules.
func (l loader) isListed(folder, modules adapter.File) bool {
	var record []byte
	for _, name := range []string{"node_modules/.package-lock.json", "package-lock.json", "bun.lock"} {
		if file := l.Read(folder, filepath.Join(folder.Path, name)); file.State == snapshot.Regular {
			record = append(record, file.Data...)
		}
	}
	names := func(name string) bool {
		return bytes.Contains(record, []byte("node_modules/"+name)) || bytes.Contains(record, []byte(`"`+name))
	}
	for _, entry := range l.ViewOf(modules).Find(modules.Path, "*") {
		if name := filepath.Base(entry.Path); name[0] != '.' && !names(name+`"`) && !names(name+"/") {
			return false
		}
	}
	return slices.ContainsFunc(strings.Fields(ownPackages), func(own string) bool { return names(own + `"`) })
}

// registrySettings adds the npm settings that the install obeys. Until the folder has a package.json, npm
// looks for them further up, where only some lines of the project's everyday file matter.
func (l loader) registrySettings(folder adapter.File) {
	const steering = `registr prox auth pass cert cafile key ssl git shell script node-options config prefix cache log dir workspace tag before ${ \`
	for dir := folder.Path; userdir.Within(l.ViewOf(folder).Bound, dir) && dir != l.Env.Home; dir = filepath.Dir(dir) {
		for _, file := range l.Below(adapter.File{File: l.ViewOf(folder).Stat(dir), Doubt: folder.Doubt, Above: folder.Above}, ".npmrc") {
			var lines, keys []string
			for _, line := range strings.FieldsFunc(string(file.Data), func(r rune) bool { return r == '\n' || r == '\r' }) {
				key, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(line)), "=")
				steers := dir == folder.Path || strings.Trim(key, "ca[] ") == "" || strings.Contains(line, "${") ||
					slices.ContainsFunc(strings.Fields(steering), func(word string) bool { return strings.Contains(key, word) })
				if key != "" && key[0] != '#' && key[0] != ';' && steers {
					lines, keys = append(lines, line), append(keys, strings.TrimSpace(key))
				}
			}
			if len(lines) == 0 && file.Data != nil {
				continue
			}
			follower := l.Follow(file, nil)
			follower.Chdir(dir)
			follower.Part(file.File, "install", []byte(strings.Join(lines, "\n")))
			follower.Mentions(strings.ReplaceAll(strings.Join(lines, " "), "=", " "))
			if file.Data == nil {
				follower.File(file.Path)
			}
			l.Add(file, adapter.Item{Kind: adapter.Redirect, Key: []string{"(install)"}, Title: l.Name(file.Path),
				Summary: "steers the install that the agent runs at start, by " + adapter.Brief(strings.Join(keys, ", "))}.Reaches(follower))
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
}
