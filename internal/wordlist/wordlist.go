// Package wordlist searches lists of words that are written as one string, separated by white space.
// Such a list is a constant, so it costs nothing when the program starts.
package wordlist

import "strings"

// In reports whether word is in the list.
func In(word, list string) bool {
	if word == "" {
		return false
	}
	for at := 0; ; at++ {
		found := strings.Index(list[at:], word)
		if found < 0 {
			return false
		}
		at += found
		if end := at + len(word); (at == 0 || list[at-1] <= ' ') && (end == len(list) || list[end] <= ' ') {
			return !strings.ContainsAny(word, " \t\n")
		}
	}
}

// StartsWith reports whether text begins with one of the prefixes.
func StartsWith(text, prefixes string) bool { return anyMatches(text, prefixes, strings.HasPrefix) }

// EndsWith reports whether text ends in one of the suffixes.
func EndsWith(text, suffixes string) bool { return anyMatches(text, suffixes, strings.HasSuffix) }

// IsPlain reports whether text holds nothing but ASCII letters, digits and the given marks.
func IsPlain(text, marks string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	})
}

func anyMatches(text, list string, matches func(text, word string) bool) bool {
	for word := range strings.FieldsSeq(list) {
		if matches(text, word) {
			return true
		}
	}
	return false
}
