// Package slug turns titles into names for URLs.
package slug

import (
	"strings"
	"unicode"
)

// Make returns the words of title in lower case, with hyphens between them.
func Make(title string) string {
	return strings.ToLower(strings.Join(Words(title), "-"))
}

// Words splits text at all that is no letter or digit.
func Words(text string) []string {
	return strings.FieldsFunc(text, isSeparator)
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r)
}
