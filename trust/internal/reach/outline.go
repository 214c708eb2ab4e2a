package reach

import (
	"strings"

	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// source follows a piece of code in any language.
func (f *Follower) source(text string, lang language, at scope) {
	if !f.enter() {
		return
	}
	defer f.leave()
	if lang == shell {
		if f.spend(snapshot.CostTextByte, len(text)) {
			f.shell(text, at)
		}
		return
	}
	found := f.outline(text, lang)
	switch {
	case found == nil:
		return
	case lang == windows && f.spend(snapshot.CostTextByte, len(text)):
		for _, word := range splitWords(strings.NewReplacer("%~dp0", unknown+"/", "$PSScriptRoot", unknown, "$env:", "$", `\`, "/").Replace(text)) {
			f.argument(strings.ReplaceAll(f.substitute(word), "//", "/"), at)
		}
	case lang == python:
		f.python(found, at)
	}
	f.literals(found, lang, at)
	f.computed(found, lang, at)
}

// outline is what a script's text says, wherever the script stands.
type outline struct {
	literals []literal
	sites    []site
	// imports are Python's statements.
	imports []string
	// startsCode is true if it may start programs or load code by name. With addsPaths it says where modules
	// are, and with renamesRequire it imports through a function of another name.
	startsCode, addsPaths, renamesRequire bool
	// addedNames are the strings on each line that adds to Python's path.
	addedNames [][]string
}

// outline searches a script once, however many agents run it. It is nil if the work has run out.
func (f *Follower) outline(text string, lang language) *outline {
	key := scriptKey{text, lang}
	if !f.spend(snapshot.CostTextByte, len(text)/16) {
		return nil
	}
	if found := f.work.outlines[key]; found != nil {
		if !f.spend(snapshot.CostSyntaxByte, 16*len(found.sites)) {
			return nil
		}
		return found
	}
	quotes := strings.Count(text, `"`) + strings.Count(text, "'") + strings.Count(text, "`")
	if !f.spend(snapshot.CostTextByte, len(text)) || !f.spend(snapshot.CostSyntaxByte, 3*quotes) ||
		lang == python && !f.spend(snapshot.CostTextByte, 128*strings.Count(text, "import")+4*strings.Count(text, "\n")) {
		return nil
	}
	found := &outline{startsCode: startsCode(text, lang)}
	found.sites = findSites(text, lang, func() bool { return f.spend(snapshot.CostTextByte, 4*maxSiteBytes) })
	if lang != windows {
		found.literals = findLiterals(text)
	}
	switch lang {
	case python:
		found.imports, found.addedNames = importStatements(text), addedNames(text)
		found.addsPaths = len(found.addedNames) > 0
	case javascript:
		found.renamesRequire = strings.Contains(text, "= require;") || strings.Contains(text, "createRequire(") && !strings.Contains(text, "require = ")
	case generic:
		found.addsPaths = strings.Contains(text, "use lib ")
	}
	if f.work.outlines == nil {
		f.work.outlines = map[scriptKey]*outline{}
	}
	f.work.outlines[key] = found
	return found
}

type scriptKey struct {
	text string
	lang language
}
