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

var tools = []string{"dash", "socat", "nc.openbsd", "nslookup", "dig", "iperf3", "haproxy"}

// SaveImages writes the images of a lab with some options to o.Images, for a lab on a machine too slow to build them.
func SaveImages(ctx context.Context, o Options) error {
	l := &Lab{Options: o}
	if err := l.prepare(ctx); err != nil {
		return err
	}
	return errors.Join(l.buildImages(ctx), os.RemoveAll(l.work()))
}

// flannelToolchain is for flannel's module, which needs a newer Go than Atoll's.
const flannelToolchain = "GOTOOLCHAIN=go1.27.3"

// buildPrograms builds those of the checkout into the work directory.
func (l *Lab) buildPrograms(ctx context.Context) error {
	host := build.Platform{OS: "linux", Arch: runtime.GOARCH}
	buildModule := func(name string, platform build.Platform) error {
		return build.Programs(ctx, filepath.Join(l.root, "test", "e2e", name), l.work(), platform, "dev", ".")
	}
	if err := buildModule("coredns", host); err != nil || l.OnlyLeader {
		return err
	}
	if l.Policies {
		if err := buildModule("netpol", host); err != nil {
			return err
		}
	}
	if l.CNI == Flannel {
		newer := host
		newer.Env = []string{flannelToolchain}
		if err := buildModule("flannel", newer); err != nil {
			return err
		}
	}
	return build.Programs(ctx, l.root, l.work(), host, "dev", "./cmd/...", "./test/e2e/cmd/shop")
}

// imageOf returns an image that has only one program, and runs it.
func imageOf(program string, arguments ...string) (v1.Image, error) {
	path := "/" + filepath.Base(program)
	return build.Image(runtime.GOARCH,
		build.Contents{Files: map[string]string{path: program}},
		v1.Config{Entrypoint: append([]string{path}, arguments...), User: build.NonRoot})
}

// buildImages builds the programs, and writes all images into one archive.
func (l *Lab) buildImages(ctx context.Context) error {
	if err := l.buildPrograms(ctx); err != nil {
		return err
	}
	busybox, _ := exec.LookPath("busybox") // prepare has found it.
	dns, dnsErr := imageOf(l.work("coredns"))
	pause, pauseErr := imageOf(busybox, "sleep", "inf")
	if err := errors.Join(dnsErr, pauseErr); err != nil {
		return err
	}
	named := map[string]v1.Image{"coredns/coredns:1.14.7": dns, "localhost/pause:lab": pause}
	if !l.OnlyLeader {
		if err := l.addWorkloads(ctx, named, busybox); err != nil {
			return err
		}
	}

	images := map[name.Tag]v1.Image{}
	for text, image := range named {
		tag, err := name.NewTag(text)
		if err != nil {
			return err
		}
		images[tag] = image
	}
	return tarball.MultiWriteToFile(l.Images, images)
}

// addWorkloads adds Atoll's image and the tools, under each of their names.
func (l *Lab) addWorkloads(ctx context.Context, named map[string]v1.Image, busybox string) error {
	contents, err := l.toolbox(ctx, busybox)
	if err != nil {
		return err
	}
	atoll, atollErr := build.AtollImage(l.work("atoll"), runtime.GOARCH, "dev")
	toolbox, toolboxErr := build.Image(runtime.GOARCH, contents, v1.Config{Env: []string{"PATH=/bin"}})
	named[AtollImage], named[NextAtollImage], named[ToolsImage] = atoll, atoll, toolbox
	for _, standIn := range standIns {
		named[standIn] = toolbox
	}
	return errors.Join(atollErr, toolboxErr)
}

var libraryPath = regexp.MustCompile(`/\S+`)

// toolbox gathers busybox, the tools and the libraries that they load.
func (l *Lab) toolbox(ctx context.Context, busybox string) (build.Contents, error) {
	c := build.Contents{
		Files: map[string]string{
			"/bin/busybox": busybox,
			"/bin/shop":    l.work("shop"),
			"/etc/passwd":  l.work("passwd"),
			"/tmp/.keep":   os.DevNull,
		},
		Links: map[string]string{},
	}
	applets, err := output(exec.CommandContext(ctx, busybox, "--list"))
	if err != nil {
		return c, err
	}
	for applet := range strings.FieldsSeq(applets) {
		c.Links["/bin/"+applet] = "busybox"
	}
	// busybox's own shell would prefer its applets to the PATH, and its nc knows no -4.
	c.Links["/bin/sh"], c.Links["/bin/nc"] = "dash", "nc.openbsd"
	for _, tool := range tools {
		c.Files["/bin/"+tool], _ = exec.LookPath(tool) // prepare has found it.
		libraries, err := output(exec.CommandContext(ctx, "ldd", c.Files["/bin/"+tool]))
		if err != nil {
			return c, err
		}
		for _, library := range libraryPath.FindAllString(libraries, -1) {
			c.Files[library] = library
		}
	}
	for path := range c.Files {
		delete(c.Links, path)
	}
	return c, os.WriteFile(l.work("passwd"), []byte("root:x:0:0::/:/bin/sh\n"), 0o600)
}
