package reach

import (
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
)

// oneOf reports whether a list, separated by white space, holds a word.
func oneOf(word, list string) bool {
	if word == "" || strings.ContainsAny(word, " \t\n") {
		return false
	}
	for at := 0; ; at++ {
		found := strings.Index(list[at:], word)
		if found < 0 {
			return false
		}
		at += found
		if end := at + len(word); (at == 0 || list[at-1] <= ' ') && (end == len(list) || list[end] <= ' ') {
			return true
		}
	}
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

// splitWords cuts text that cannot be parsed at every space, quote and operator.
func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&()<>", r) })
}

func programName(word string) string {
	name := strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:])
	for _, ending := range []string{".exe", ".cmd"} {
		name = strings.TrimSuffix(name, ending)
	}
	return name
}

func firstOperand(args []string) string {
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") && (i == 0 || !isDirectoryFlag(args[i-1])) {
			return arg
		}
	}
	return ""
}

func isDirectoryFlag(flag string) bool {
	return oneOf(flag, "-C --directory --cwd --prefix --dir --project --chdir")
}

// shown makes a word fit for a message.
func shown(word string) string {
	const most = 80
	word = strings.Join(strings.Fields(strings.ReplaceAll(word, unknown, "$...")), " ")
	if word = safetext.Redact(word); len(word) > most {
		return strings.ToValidUTF8(word[:most], "") + "..."
	}
	return word
}

func hasUnknown(word string) bool { return strings.Contains(word, unknown) }
