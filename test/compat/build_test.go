//go:build compat

package compat

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/compat/surface"
)

// build is a checkout, and the directory of the programs made from it.
type build struct {
	dir, bin string
}

// checkOut returns a directory with the files of a commit, which later runs use again.
func checkOut(root, commit string) (string, error) {
	dir := filepath.Join(root, "bin", "releases", commit)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	archive, err := output(exec.Command("git", "-C", root, "archive", commit))
	if err != nil {
		const fix = "in a shallow clone, run `git fetch --unshallow`"
		return "", fmt.Errorf("cannot read the release %s from git: %s (%w)", commit, fix, err)
	}
	// The rename keeps an interrupted run from leaving half a release.
	partial := dir + ".partial"
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return "", err
	}
	extract := exec.Command("tar", "-x", "-C", partial)
	extract.Stdin = strings.NewReader(archive)
	if _, err := output(extract); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

// compile uses neither -race nor -trimpath, so that it shares compiled dependencies with `make build`.
func compile(dir, bin string) *build {
	GinkgoHelper()
	must(output(exec.Command("go", "-C", dir, "build", "-buildvcs=false", "-o", bin+"/", "./cmd/...")))
	return &build{dir: dir, bin: bin}
}

// output returns what a command prints, also if it fails. The error then has what it complained of.
func output(cmd *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	printed, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &complaint)
	}
	return string(printed), err
}

func (b *build) path(program string) string { return filepath.Join(b.bin, program) }

func (b *build) files() fs.FS { return os.DirFS(b.dir) }

func (b *build) commands(program string) surface.Surface {
	GinkgoHelper()
	return must(surface.Commands(program, func(args ...string) (string, error) {
		return output(exec.Command(b.path(program), args...))
	}))
}

// docs returns the README and every page of the docs, as one text.
func (b *build) docs() string {
	GinkgoHelper()
	var text strings.Builder
	for _, path := range append(must(fs.Glob(b.files(), "docs/*.md")), "README.md") {
		text.Write(must(fs.ReadFile(b.files(), path)))
	}
	return text.String()
}

var _ = It("A release that git does not have is refused, with the way to get it", Label("quick"), func() {
	_, err := checkOut(tree.dir, "0000000")
	Expect(err).To(MatchError(ContainSubstring("git fetch --unshallow")))
})
