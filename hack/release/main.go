// Command release builds what users install: the image, and the archives of the programs.
// Of Atoll it imports only hack/build.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
)

// release has the flags of both subcommands.
type release struct {
	version string
	out     string

	arches []string
	push   bool

	platforms []string
}

func main() {
	var r release
	root := &cobra.Command{
		Use:               "release",
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return os.MkdirAll(r.out, 0o755) },
	}
	root.PersistentFlags().StringVar(&r.version, "version", "dev", "what the programs say to --version")
	root.PersistentFlags().StringVar(&r.out, "out", "dist", "the directory for the archives")

	image := &cobra.Command{
		Use:   "image NAME",
		Short: "Build the image, as one archive for each architecture",
		Args:  cobra.ExactArgs(1),
		RunE:  r.image,
	}
	image.Flags().StringSliceVar(&r.arches, "arch", []string{"amd64", "arm64"}, "the architectures")
	image.Flags().BoolVar(&r.push, "push", false,
		"push it as one multi-architecture image instead, with the credentials of `docker login`")

	dist := &cobra.Command{
		Use:   "dist",
		Short: "Build an archive of atollctl and atoll for each platform",
		Args:  cobra.NoArgs,
		RunE:  r.dist,
	}
	dist.Flags().StringSliceVar(&r.platforms, "platform",
		[]string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}, "the platforms")

	root.AddCommand(image, dist)
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
	if root.ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}
