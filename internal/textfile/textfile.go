// Package textfile reads the files that people give Atoll, in UTF-8 or, with a byte order mark, UTF-16.
// Each has a limit, so that a wrong file is refused before it can fill the memory. No error quotes a file.
// It imports nothing of Atoll's.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits, in bytes of UTF-8.
const (
	// MaxToken is for a token or a key.
	MaxToken = 64 << 10
	// MaxPEM has room for a bundle of all public roots, with comments.
	MaxPEM = 384 << 10
	// MaxJoinFile has room for both, indented.
	MaxJoinFile = 512 << 10
)

// ErrTooLarge is wrapped by the error for a text that is over its limit.
var ErrTooLarge = errors.New("it is too large")

// Read returns all the text of r.
func Read(r io.Reader, limit int) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(text) > limit {
		return "", fmt.Errorf("%w, at over %d KiB", ErrTooLarge, limit>>10)
	}
	return string(text), nil
}

// ReadFile returns all the text of a file.
func ReadFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := Read(file, limit)
	if errors.Is(err, ErrTooLarge) {
		return "", fmt.Errorf("%s is the wrong file: %w", path, err)
	}
	return text, err
}

// CheckSize is for a file that a library opens by itself, with no limit. The library is left to
// tell of one that is missing, and to read a pipe, which can be read only once.
func CheckSize(path string, limit int) error {
	if info, err := os.Stat(path); err != nil || info.Mode().Type() == fs.ModeNamedPipe {
		return nil
	}
	_, err := ReadFile(path, limit)
	return err
}

// Token returns the one word in a file.
func Token(path string) (string, error) {
	text, err := ReadFile(path, MaxToken)
	if err != nil {
		return "", err
	}
	words := strings.Fields(text)
	if len(words) != 1 {
		return "", fmt.Errorf("%s must have one token, and nothing else", path)
	}
	return words[0], nil
}
