package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/spf13/cobra"

	"atoll.dev/atoll/hack/build"
)

// image builds Atoll's image for each architecture, and pushes it or writes it to archives.
func (r *release) image(cmd *cobra.Command, args []string) error {
	tag, err := name.NewTag(args[0], name.WithDefaultTag(r.version))
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "atoll-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)

	images := map[string]v1.Image{}
	for _, arch := range r.arches {
		platform := build.Platform{OS: "linux", Arch: arch}
		if err := build.Programs(cmd.Context(), ".", work, platform, r.version, "./cmd/atoll"); err != nil {
			return err
		}
		images[arch], err = build.AtollImage(filepath.Join(work, "atoll"), arch, r.version)
		if err != nil {
			return err
		}
	}
	if r.push {
		return pushIndex(cmd.Context(), tag, r.arches, images)
	}
	for _, arch := range r.arches {
		path := filepath.Join(r.out, fmt.Sprintf("atoll-image_%s_%s.tar", r.version, arch))
		if err := tarball.WriteToFile(path, tag, images[arch]); err != nil {
			return err
		}
		fmt.Println(path, "holds", tag)
	}
	return nil
}

func pushIndex(ctx context.Context, tag name.Tag, arches []string, images map[string]v1.Image) error {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range arches {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: images[arch], Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	if err := remote.WriteIndex(tag, index,
		remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
	); err != nil {
		return fmt.Errorf("cannot push %s: %w", tag, err)
	}
	digest, err := index.Digest()
	fmt.Printf("Pushed %s@%s\n", tag, digest)
	return err
}
