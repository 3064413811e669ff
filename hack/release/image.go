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

	"atoll.dev/atoll/hack/build"
)

func (r release) image(ctx context.Context, reference string, arches []string, push bool) error {
	tag, err := name.NewTag(reference, name.WithDefaultTag(r.version))
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "atoll-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)

	images := map[string]v1.Image{}
	for _, arch := range arches {
		if err := build.Programs(ctx, ".", work, build.Platform{OS: "linux", Arch: arch}, r.version, "./cmd/atoll"); err != nil {
			return err
		}
		if images[arch], err = build.AtollImage(filepath.Join(work, "atoll"), arch, r.version); err != nil {
			return err
		}
	}
	if push {
		return pushIndex(ctx, tag, arches, images)
	}
	for _, arch := range arches {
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
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("cannot push %s: %w", tag, err)
	}
	digest, err := index.Digest()
	fmt.Printf("Pushed %s@%s\n", tag, digest)
	return err
}
