// Package typo finds the word that someone meant. It imports nothing of Atoll's.
package typo

import (
	"fmt"
	"strings"

	"github.com/hbollon/go-edlib"
)

// shortWord is the length up to which two edits make another word: "east" and "west".
const shortWord = 4

// Nearest returns the known word that is the fewest edits from word, or "" if none is near. Letter case is no edit.
func Nearest(word string, known []string) (nearest string) {
	allowed := 2
	if len(word) <= shortWord {
		allowed = 1
	}
	word = strings.ToLower(word)
	for _, candidate := range known {
		if len(word) > len(candidate)+allowed || len(candidate) > len(word)+allowed {
			continue
		}
		edits := edlib.OSADamerauLevenshteinDistance(word, candidate)
		if edits <= allowed && edits < len(candidate) { // A word of which nothing is kept is no typo.
			nearest, allowed = candidate, edits-1
		}
	}
	return nearest
}

// Hint follows a word in a message: ` (did you mean "local"?)`. It is empty if none is near.
func Hint(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return ""
}
