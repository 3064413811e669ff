package docs

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const root = "../.."

func TestDocs(t *testing.T) {
	RegisterFailHandler(Fail)
	config, _ := GinkgoConfiguration()
	config.LabelFilter = cmp.Or(config.LabelFilter, "!slow")
	RunSpecs(t, "Docs", config)
}

// pages returns the path of every page, from the root of the repository.
func pages() []string {
	GinkgoHelper()
	all := []string{"README.md"}
	Expect(filepath.WalkDir(filepath.Join(root, "docs"), func(path string, _ os.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			all = append(all, strings.TrimPrefix(path, root+"/"))
		}
		return err
	})).To(Succeed())
	return all
}

func read(path string) string {
	GinkgoHelper()
	text, err := os.ReadFile(filepath.Join(root, path))
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// The groups are the language and the content.
var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// blocks returns a page's shell blocks, in order.
func blocks(page string) (scripts []string) {
	GinkgoHelper()
	for _, match := range fenced.FindAllStringSubmatch(read(page), -1) {
		switch match[1] {
		case "sh", "bash", "shell", "console":
			scripts = append(scripts, match[2])
		}
	}
	return scripts
}

// byBlock says something about some blocks of a page. A key is a piece of text that only one of them has.
type byBlock[T any] map[string]T

func (b byBlock[T]) of(block string) (value T, found bool) {
	for piece, value := range b {
		if strings.Contains(block, piece) {
			return value, true
		}
	}
	return value, false
}
