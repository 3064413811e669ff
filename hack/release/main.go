// Command release builds what users install: the image, and the archives of the programs.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
)

// release is one version, and the directory that gets it.
type release struct{ version, out string }

func main() {
	var r release
	root := &cobra.Command{Use: "release", SilenceUsage: true}
	root.PersistentFlags().StringVar(&r.version, "version", "dev", "what the programs say to --version")
	root.PersistentFlags().StringVar(&r.out, "out", "dist", "the directory for the archives")
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return os.MkdirAll(r.out, 0o755) }

	image := &cobra.Command{Use: "image NAME", Short: "Build the image, as one archive for each architecture", Args: cobra.ExactArgs(1)}
	arches := image.Flags().StringSlice("arch", []string{"amd64", "arm64"}, "the architectures")
	push := image.Flags().Bool("push", false, "push it as one multi-architecture image instead, with the credentials of `docker login`")
	image.RunE = func(cmd *cobra.Command, args []string) error { return r.image(cmd.Context(), args[0], *arches, *push) }

	dist := &cobra.Command{Use: "dist", Short: "Build an archive of atollctl and atoll for each platform", Args: cobra.NoArgs}
	platforms := dist.Flags().StringSlice("platform", []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}, "the platforms")
	dist.RunE = func(cmd *cobra.Command, _ []string) error { return r.dist(cmd.Context(), *platforms) }

	root.AddCommand(image, dist)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}
