package ctl

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/backup"
	"atoll.dev/atoll/internal/ctl/manifests"
)

func (c *cli) backup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "On the leader, save the set's settings and its members' limits, labels and drains",
		Args:  cobra.NoArgs,
	}
	path := cmd.Flags().String("output-file", "-",
		"the file to write, which a backup that fails leaves as it was, or - for standard output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := c.client()
		if err != nil {
			return err
		}
		a := admin.Admin{Client: cluster, Namespace: c.namespace(manifests.Leader)}
		if err := a.CheckRole(cmd.Context(), manifests.Leader); err != nil {
			return err
		}
		text := func() ([]byte, error) {
			file, err := a.Backup(cmd.Context())
			if err != nil {
				return nil, err
			}
			return file.Marshal()
		}
		if *path == "-" {
			printed, err := text()
			fmt.Fprintf(c.Out, "%s", printed)
			return err
		}
		if err := replaceFile(*path, text); err != nil {
			return err
		}
		fmt.Fprintf(c.Out, "Wrote %s. It has no credential.\n", *path)
		return nil
	}
	return cmd
}

func (c *cli) restore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore -f FILE",
		Short: "On a new leader, in place of init, bring back what backup has saved",
	}
	path := cmd.Flags().StringP("filename", "f", "", "the backup, or - for standard input")
	overwrite := cmd.Flags().Bool("overwrite", false, "replace settings that the leader has, if they differ")
	requireFlags(cmd, "filename")
	return c.changing(cmd, manifests.Leader, func(ctx context.Context, a admin.Admin, _ []string) error {
		file, err := c.readBackup(*path)
		if err != nil {
			return fmt.Errorf("cannot use %s: %w", *path, err)
		}
		a.Namespace = cmp.Or(*c.flags.Namespace, file.ClusterSet.Namespace)
		return a.Restore(ctx, file, *overwrite)
	})
}

// readBackup takes - for standard input.
func (c *cli) readBackup(path string) (backup.File, error) {
	if path == "-" {
		return backup.Read(c.In)
	}
	opened, err := os.Open(path)
	if err != nil {
		return backup.File{}, err
	}
	defer opened.Close()
	return backup.Read(opened)
}
