//go:build compat

package compat

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	ctx = context.Background()
	// tree is the working tree, and built has each of the releases.
	tree  *build
	built = map[string]*build{}
)

func TestCompat(t *testing.T) {
	log.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(45 * time.Second)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Compatibility")
}

var _ = BeforeSuite(func() {
	root := must(filepath.Abs("../.."))
	for _, commit := range releases {
		dir := must(checkOut(root, commit))
		built[commit] = compile(dir, filepath.Join(dir, "bin"))
	}
	tree = compile(root, filepath.Join(root, "bin", "releases", "working-tree"))
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
