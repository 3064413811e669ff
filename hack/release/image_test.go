package main

import (
	"net/http/httptest"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/hack/build"
)

func TestAPushedImageIsPulledByArchitectureAndIsNotRoot(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New())
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/atoll:v1")
	g.Expect(err).NotTo(HaveOccurred())

	arches := []string{"amd64", "arm64"}
	images := map[string]v1.Image{}
	program := t.TempDir() + "/atoll"
	for _, arch := range arches {
		g.Expect(os.WriteFile(program, []byte(arch), 0o600)).To(Succeed())
		images[arch], err = build.AtollImage(program, arch, "v1")
		g.Expect(err).NotTo(HaveOccurred())
	}
	g.Expect(pushIndex(t.Context(), tag, arches, images)).To(Succeed())

	for _, arch := range arches {
		pulled, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(validate.Image(pulled)).To(Succeed())
		g.Expect(pulled.ConfigFile()).To(And(HaveField("Architecture", arch), HaveField("Config.User", "65532:65532")))
	}
}
