// Package build makes static programs and container images from the checkout,
// with no daemon. Releases and the lab share it, so the lab runs what is shipped.
// It imports nothing else from Atoll.
package build

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Platform is a GOOS and a GOARCH.
type Platform struct {
	OS, Arch string
	// Env has more variables for the go command.
	Env []string
}

// Root returns the directory of the checkout.
func Root(ctx context.Context) (string, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	return filepath.Dir(string(module)), err
}

// Programs builds packages of the module in dir into the directory out.
func Programs(ctx context.Context, dir, out string, p Platform, version string, packages ...string) error {
	args := []string{
		"build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w -X atoll.dev/atoll/internal/version.release=" + version,
		"-o", out + "/",
	}
	cmd := exec.CommandContext(ctx, "go", append(args, packages...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.OS, "GOARCH="+p.Arch)
	cmd.Env = append(cmd.Env, p.Env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build %s for %s/%s (%w): %s", strings.Join(packages, " "), p.OS, p.Arch, err, output)
	}
	return nil
}

// Contents are the files of an image, by their paths in it.
type Contents struct {
	// Files gives each file's source on this machine.
	Files map[string]string
	// Links gives each symbolic link's target.
	Links map[string]string
}

// NonRoot is the user of images that need no privilege.
const NonRoot = "65532:65532"

// AtollImage returns Atoll's image, given its program.
func AtollImage(program, arch, version string) (v1.Image, error) {
	return Image(arch, Contents{Files: map[string]string{"/atoll": program}}, v1.Config{
		Entrypoint: []string{"/atoll"},
		User:       NonRoot,
		Labels: map[string]string{
			"org.opencontainers.image.title":   "atoll",
			"org.opencontainers.image.version": version,
		},
	})
}

// Image returns an image of one layer and no base. The same contents give the same digest.
func Image(arch string, contents Contents, config v1.Config) (v1.Image, error) {
	var archive bytes.Buffer
	if err := contents.write(tar.NewWriter(&archive)); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func (c Contents) write(w *tar.Writer) error {
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		data, err := os.ReadFile(c.Files[path])
		if err != nil {
			return err
		}
		if err := w.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(data))}); err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(c.Links)) {
		link := &tar.Header{Typeflag: tar.TypeSymlink, Name: path[1:], Linkname: c.Links[path], Mode: 0o777}
		if err := w.WriteHeader(link); err != nil {
			return err
		}
	}
	return w.Close()
}
