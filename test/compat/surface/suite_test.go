//go:build compat

package surface

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestSurface(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "The guard itself")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// edited returns a text with one part replaced.
func edited(text, old, replacement string) string {
	GinkgoHelper()
	Expect(text).To(ContainSubstring(old))
	return strings.ReplaceAll(text, old, replacement)
}

// writeFiles returns a temporary directory with some files.
func writeFiles(files map[string]string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	for name, text := range files {
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
	}
	return dir
}

// none is what a table expects of a change that breaks nothing.
const none = ""

// expectBreak checks that there is just one break, which begins as wanted, and that only an entry for it excuses it.
func expectBreak(breaks []Break, wanted string) {
	GinkgoHelper()
	if wanted == none {
		Expect(breaks).To(BeEmpty())
		return
	}
	Expect(breaks).To(ConsistOf(WithTransform(Break.String, HavePrefix(wanted))))
	entryFor := func(name string) Notices {
		const changelog = "## Unreleased\n### Breaking\n- `%s`: it misled. Upgrade: stop using it.\n## abc1234\n"
		return must(NoticesSince(fmt.Sprintf(changelog, name), "abc1234"))
	}
	Expect(entryFor("something else").Unexcused(breaks)).To(Equal(breaks))
	Expect(entryFor(breaks[0].Name).Unexcused(breaks)).To(BeEmpty())
}
