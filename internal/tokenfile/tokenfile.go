// Package tokenfile reads a bearer token from a file, in UTF-8 or, with a byte order mark, UTF-16.
// It imports nothing of Atoll's.
package tokenfile

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the one word in a file. No error quotes the file.
func Read(path string) (string, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(saved))
	if words := strings.Fields(text); err == nil && len(words) == 1 {
		return words[0], nil
	}
	return "", fmt.Errorf("%s must have one token, and nothing else", path)
}
