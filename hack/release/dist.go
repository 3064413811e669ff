package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/hack/build"
)

// dist writes an archive for each platform, and a file of their checksums.
func (r *release) dist(cmd *cobra.Command, _ []string) error {
	var sums bytes.Buffer
	for _, platform := range r.platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		file, data, err := r.archive(cmd.Context(), build.Platform{OS: goos, Arch: goarch})
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.out, file), data, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), file)
		fmt.Println(filepath.Join(r.out, file))
	}
	return os.WriteFile(filepath.Join(r.out, "atollctl_"+r.version+"_checksums.txt"), sums.Bytes(), 0o644)
}

// archive returns the name and the content of one platform's archive. It has atoll too, which the sandbox runs.
func (r *release) archive(ctx context.Context, p build.Platform) (string, []byte, error) {
	work, err := os.MkdirTemp("", "atoll-dist-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(work)
	if err := build.Programs(ctx, ".", work, p, r.version, "./cmd/..."); err != nil {
		return "", nil, err
	}
	pack, suffix := tarGz, ".tar.gz"
	if p.OS == "windows" {
		pack, suffix = zipped, ".zip"
	}
	var out bytes.Buffer
	err = pack(&out, os.DirFS(work))
	return fmt.Sprintf("atollctl_%s_%s_%s%s", r.version, p.OS, p.Arch, suffix), out.Bytes(), err
}

func tarGz(out *bytes.Buffer, files fs.FS) error {
	compressed := gzip.NewWriter(out)
	w := tar.NewWriter(compressed)
	return errors.Join(w.AddFS(files), w.Close(), compressed.Close())
}

func zipped(out *bytes.Buffer, files fs.FS) error {
	w := zip.NewWriter(out)
	return errors.Join(w.AddFS(files), w.Close())
}
