package agents

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/userdir"
)

const (
	lowercase = "abcdefghijklmnopqrstuvwxyz0123456789"
	uppercase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func anyText(string) string { return "" }

func oneOf(words ...string) check {
	return func(text string) string {
		if slices.Contains(words, text) {
			return ""
		}
		return "is not one of " + strings.Join(words, ", ")
	}
}

func isWord(text string) string {
	if text == "" || strings.Contains(text, " ") {
		return "must be one word"
	}
	return ""
}

// isOwn refuses what belongs to a built-in agent.
func isOwn(text string) string {
	for _, m := range builtin {
		if m.Name == text || m.answersTo(text) {
			return "belongs to the built-in agent " + m.Name
		}
	}
	return ""
}

// isName holds for agents and their commands, which become the names of files.
func isName(text string) string {
	if text == "" || len(text) > maxName || strings.Trim(text, lowercase+"-_") != "" || strings.ContainsAny(text[:1], "-_") {
		return "must be up to 64 lower-case letters, digits, - and _, starting with a letter or digit"
	}
	return isOwn(text)
}

func isCommand(text string) string {
	if text == "trust" || text == "trust-supply" {
		return "is the gate's own"
	}
	return isName(text)
}

func isPackage(text string) string {
	if text == "" || strings.Trim(strings.TrimPrefix(text, "@"), lowercase+"-_./") != "" {
		return "is not the name of an npm package"
	}
	return isOwn(text)
}

func isVariable(text string) string {
	if text == "" || strings.Trim(text, lowercase+uppercase+"_") != "" {
		return "is not the name of a variable"
	}
	return ""
}

func isAssignment(text string) string {
	if name, _, found := strings.Cut(text, "="); !found || isVariable(name) != "" {
		return "is not NAME=VALUE"
	}
	return ""
}

// isGlob refuses the pattern syntax that we lack, which would otherwise match nothing and so cover nothing.
func isGlob(text string) string {
	switch {
	case strings.ContainsAny(text, `?[]{}\`) || strings.HasPrefix(text, "!"):
		return "may use only * and ** as wildcards, and / between names"
	case !fs.ValidPath(text) || text == "." || strings.ContainsAny(text[:1], "~$") || strings.Contains(text, ":"):
		return "must be a path within the project, with no empty name, . or .. in it"
	}
	for name := range strings.SplitSeq(text, "/") {
		if name != "**" && strings.Contains(name, "**") {
			return "may have ** only as a whole name, as in plugins/**/*.js"
		}
	}
	return ""
}

func isProjectPath(text string) string {
	if strings.Contains(text, "*") {
		return "must name one path, with no wildcard"
	}
	return isGlob(text)
}

func isIgnoredPath(text string) string {
	return isProjectPath(strings.TrimSuffix(strings.TrimPrefix(text, "/"), "/"))
}

func isFolderName(text string) string {
	if strings.Contains(text, "/") || strings.EqualFold(text, ".git") {
		return "must be the name of one folder of agent config"
	}
	return isProjectPath(text)
}

// isUserPath refuses a relative path, which would follow the current folder into a workspace.
func isUserPath(text string) string {
	const problem = "must be absolute, or start with ~/, ${NAME} or ${NAME:-FALLBACK}"
	rest, ok := strings.CutPrefix(text, "~")
	if name, fallback, after, found := userdir.SplitVariable(text); found {
		if rest = after; isVariable(name) != "" || fallback != "" && isUserPath(fallback) != "" {
			return problem
		}
	} else if !ok && !strings.HasPrefix(text, "/") && !filepath.IsAbs(text) {
		return problem
	} else if !ok {
		rest = "/" + text
	}
	if rest != "" && rest[0] != '/' || strings.ContainsAny(rest, "$*") || slices.Contains(strings.Split(rest, "/"), "..") {
		return problem + ", and have no $, * or .. after that"
	}
	return ""
}

// variablesIn returns the variables that a user's path names. The gate checks the XDG ones itself.
func variablesIn(path string) (names []string) {
	for name, fallback, _, ok := userdir.SplitVariable(path); ok; name, fallback, _, ok = userdir.SplitVariable(fallback) {
		if !slices.Contains([]string{"HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"}, name) {
			names = append(names, name)
		}
	}
	return names
}

func isKeyPath(text string) string {
	for name := range strings.SplitSeq(strings.ReplaceAll(text, `\.`, "_"), ".") {
		if name == "" || strings.ContainsAny(name, ` \`) || name != "*" && strings.Contains(name, "*") {
			return `must be names without spaces, joined by dots; * stands for a whole name, and \. for a dot in one`
		}
	}
	return ""
}
