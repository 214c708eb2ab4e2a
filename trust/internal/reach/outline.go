package reach

import (
	"strings"

	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// guess covers every script that a piece of code names, for code that may work out what it loads.
func (w *walker) guess(text string, lang language, at scope) {
	found := w.outline(text, lang)
	switch {
	case found == nil:
		return
	case lang == windows && w.spend(snapshot.CostTextByte, len(text)):
		if !w.released {
			text = withPlainVariables(text)
		}
		text = strings.NewReplacer("%~dp0", unknown+"/", "$PSScriptRoot", unknown, "$env:", "$", `\`, "/").Replace(text)
		for _, word := range splitWords(text) {
			w.argument(strings.ReplaceAll(w.substitute(word), "//", "/"), at)
		}
	case lang == python:
		w.python(found, at)
	}
	w.literals(found, lang, at)
	w.computedNames(found, lang, at)
	if !w.released && (lang == javascript || lang == python) {
		w.printsRead(text, lang, at)
	}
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
func (w *walker) outline(text string, lang language) *outline {
	key := scriptKey{text, lang}
	if !w.spend(snapshot.CostTextByte, len(text)/16) {
		return nil
	}
	if found := w.work.outlines[key]; found != nil {
		if !w.spend(snapshot.CostSyntaxByte, 16*len(found.sites)) {
			return nil
		}
		return found
	}
	quotes := strings.Count(text, `"`) + strings.Count(text, "'") + strings.Count(text, "`")
	if !w.spend(snapshot.CostTextByte, len(text)) || !w.spend(snapshot.CostSyntaxByte, 3*quotes) ||
		lang == python && !w.spend(snapshot.CostTextByte, 128*strings.Count(text, "import")+4*strings.Count(text, "\n")) {
		return nil
	}
	found := &outline{startsCode: startsCode(text, lang)}
	found.sites = findSites(text, lang, func() bool { return w.spend(snapshot.CostTextByte, 4*maxSiteBytes) })
	if lang != windows {
		found.literals = findLiterals(text)
	}
	switch lang {
	case python:
		found.imports, found.addedNames = importStatements(text), addedNames(text)
		found.addsPaths = len(found.addedNames) > 0
	case javascript:
		found.renamesRequire = strings.Contains(text, "= require;") || strings.Contains(text, "createRequire(") && !strings.Contains(text, "require = ")
	}
	if w.work.outlines == nil {
		w.work.outlines = map[scriptKey]*outline{}
	}
	w.work.outlines[key] = found
	return found
}

type scriptKey struct {
	text string
	lang language
}
