package install

import (
	"strings"

	"github.com/trustgate/trustgate/internal/decode"
)

// appendBlock adds whole lines to the end of a text file, after one empty line.
func appendBlock(text, block, newline string, u *undo) string {
	if decode.TrimBOM(text) != "" {
		if !strings.HasSuffix(text, "\n") {
			u.NoFinalNewline = true
			text += newline
		}
		text += newline
	}
	return text + strings.ReplaceAll(block, "\n", newline)
}

// cutBlock undoes appendBlock for the lines between two offsets.
func cutBlock(text string, start, end int, newline string, u *undo) string {
	head, tail := text[:start], text[end:]
	if strings.HasSuffix(head, "\n"+newline) {
		head = strings.TrimSuffix(head, newline)
	} else if decode.TrimBOM(head) == "" {
		tail = strings.TrimPrefix(tail, newline)
	}
	if tail == "" && u.NoFinalNewline {
		head = strings.TrimSuffix(head, newline)
	}
	return head + tail
}
