package textfile

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

func TestATokenAsPeopleSaveItReadsTheSame(t *testing.T) {
	for name, saved := range map[string]string{
		"bare":   "a.b",
		"CRLF":   " a.b \r\n\r\n",
		"a BOM":  "\ufeffa.b\n",
		"UTF-16": "\xff\xfea\x00.\x00b\x00\r\x00\n\x00",
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(Token(save(t, saved))).To(Equal("a.b")) })
	}
}

func TestAFileOverItsLimitIsRefused(t *testing.T) {
	g := NewWithT(t)
	full := strings.Repeat("a", MaxToken)
	g.Expect(Token(save(t, full))).To(Equal(full))
	g.Expect(CheckSize(save(t, full), MaxToken)).To(Succeed())

	over := save(t, full+"a")
	g.Expect(Token(over)).Error().To(MatchError(over + " is the wrong file: it is too large, at over 64 KiB"))
	g.Expect(CheckSize(over, MaxToken)).To(MatchError(ErrTooLarge))
}

func TestAStreamWithoutEndIsRefused(t *testing.T) {
	NewWithT(t).Expect(Read(rand.Reader, MaxPEM)).Error().To(MatchError(ErrTooLarge))
}
