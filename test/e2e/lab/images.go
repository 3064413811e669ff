//go:build linux

package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"atoll.dev/atoll/hack/build"
)

// The images that every node has. No node can pull another.
const (
	AtollImage = "localhost/atoll:dev"
	// NextAtollImage is the same under another name, to upgrade to.
	NextAtollImage = "localhost/atoll:next"
	// ToolsImage has a shell, the host's own network tools, and the program shop.
	ToolsImage = "localhost/tools:lab"
)

// standIns are the images that the conformance suite and the manual name. ToolsImage takes their place.
var standIns = []string{"alpine/socat:1.7.4.4", "nicolaka/netshoot:v0.15", "busybox:1.37"}

var tools = []string{"dash", "socat", "nc.openbsd", "nslookup", "dig", "iperf3"}

// buildImages builds the programs from the checkout, and writes all images into one archive.
func (l *Lab) buildImages(ctx context.Context) error {
	host := build.Platform{OS: "linux", Arch: runtime.GOARCH}
	if err := errors.Join(
		build.Programs(ctx, l.root, l.work(), host, "dev", "./cmd/...", "./test/e2e/cmd/shop"),
		build.Programs(ctx, filepath.Join(l.root, "test", "e2e", "coredns"), l.work(), host, "dev", "."),
	); err != nil {
		return err
	}
	busybox, _ := exec.LookPath("busybox") // prepare has found it.
	only := func(program string) build.Contents {
		return build.Contents{Files: map[string]string{"/" + filepath.Base(program): program}}
	}
	atoll, noAtoll := build.AtollImage(l.work("atoll"), host.Arch, "dev")
	dns, noDNS := build.Image(host.Arch, only(l.work("coredns")), v1.Config{Entrypoint: []string{"/coredns"}, User: build.NonRoot})
	pause, noPause := build.Image(host.Arch, only(busybox), v1.Config{Entrypoint: []string{"/busybox", "sleep", "inf"}, User: build.NonRoot})
	contents, noContents := l.toolbox(ctx, busybox)
	toolbox, noTools := build.Image(host.Arch, contents, v1.Config{Env: []string{"PATH=/bin"}})
	if err := errors.Join(noAtoll, noDNS, noPause, noContents, noTools); err != nil {
		return err
	}

	images := map[name.Tag]v1.Image{}
	for text, image := range map[string]v1.Image{
		AtollImage: atoll, NextAtollImage: atoll, "coredns/coredns:1.14.7": dns, "localhost/pause:lab": pause,
		ToolsImage: toolbox, standIns[0]: toolbox, standIns[1]: toolbox, standIns[2]: toolbox,
	} {
		tag, err := name.NewTag(text)
		if err != nil {
			return err
		}
		images[tag] = image
	}
	return tarball.MultiWriteToFile(l.work("images.tar"), images)
}

var libraryPath = regexp.MustCompile(`/\S+`)

// toolbox gathers busybox, the tools and the libraries that they load.
func (l *Lab) toolbox(ctx context.Context, busybox string) (build.Contents, error) {
	c := build.Contents{
		Files: map[string]string{"/bin/busybox": busybox, "/bin/shop": l.work("shop"), "/etc/passwd": l.work("passwd"), "/tmp/.keep": os.DevNull},
		Links: map[string]string{},
	}
	applets, err := output(exec.CommandContext(ctx, busybox, "--list"))
	for applet := range strings.FieldsSeq(applets) {
		c.Links["/bin/"+applet] = "busybox"
	}
	// busybox's own shell would prefer its applets to the PATH, and its nc knows no -4.
	c.Links["/bin/sh"], c.Links["/bin/nc"] = "dash", "nc.openbsd"
	for _, tool := range tools {
		c.Files["/bin/"+tool], _ = exec.LookPath(tool) // prepare has found it.
		libraries, failed := output(exec.CommandContext(ctx, "ldd", c.Files["/bin/"+tool]))
		for _, library := range libraryPath.FindAllString(libraries, -1) {
			c.Files[library] = library
		}
		err = errors.Join(err, failed)
	}
	for path := range c.Files {
		delete(c.Links, path)
	}
	return c, errors.Join(err, os.WriteFile(l.work("passwd"), []byte("root:x:0:0::/:/bin/sh\n"), 0o600))
}
