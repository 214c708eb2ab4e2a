package reach

import (
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/wordlist"
)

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
	return wordlist.In(flag, "-C --directory --cwd --prefix --dir --project --chdir")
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
