package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/join"
)

func (c *cli) createToken() *cobra.Command {
	var in admin.Invitation
	cmd := &cobra.Command{Use: "membertoken ID --output-file FILE", Short: "On the leader, admit a member and write its join file", Args: takes("the member's cluster ID")}
	path := cmd.Flags().String("output-file", "", "where to write the join file, with mode 0600")
	caFile := cmd.Flags().String("certificate-authority", "", "a PEM file with the CA that members should trust; the default is the kubeconfig's")
	cmd.Flags().StringVar(&in.Server, "server", "", "the URL at which members reach the leader; the default is the kubeconfig's")
	cmd.Flags().DurationVar(&in.TTL, "ttl", join.TokenLife, "how long the token lives; a member that has joined renews its own")
	return c.changing(cmd, manifests.Leader, func(ctx context.Context, a admin.Admin, args []string) error {
		config, err := c.config()
		if err != nil {
			return err
		}
		if *caFile != "" {
			config.CAFile, config.CAData = *caFile, nil
		}
		if err := rest.LoadTLSFiles(config); err != nil {
			return fmt.Errorf("cannot read the CA (%w): give a PEM file with --certificate-authority", err)
		}
		in.ClusterID, in.Server, in.CA = args[0], cmp.Or(in.Server, config.Host), string(config.CAData)
		if a.DryRun {
			_, err := a.CreateToken(ctx, in)
			return err
		}
		return c.writeJoinFile(ctx, a, in, *path)
	})
}

// writeJoinFile opens the file before it asks for the token, so that a bad path
// admits nobody. The rename gives a file that was there the new mode too.
func (c *cli) writeJoinFile(ctx context.Context, a admin.Admin, in admin.Invitation, path string) error {
	if info, err := os.Lstat(path); path == "" || path == "-" || err == nil && !info.Mode().IsRegular() {
		return errors.New("--output-file must name a regular file, such as " + in.ClusterID + ".join.yaml")
	}
	out, err := os.CreateTemp(filepath.Dir(path), ".join-")
	if err != nil {
		return fmt.Errorf("cannot write %s (%w): give another --output-file", path, errors.Unwrap(err))
	}
	defer os.Remove(out.Name())
	defer out.Close()

	file, err := a.CreateToken(ctx, in)
	if err != nil {
		return err
	}
	text, err := file.Marshal()
	if err == nil {
		_, err = out.Write(text)
	}
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	if err := os.Rename(out.Name(), path); err != nil {
		return err
	}
	fmt.Fprintf(c.Out, "Wrote %s, which is good until %s and points at %s.\nOn the member, run: atollctl join -f %[1]s\n", path, file.ExpiresAt, file.Server)
	return nil
}

func (c *cli) deleteToken() *cobra.Command {
	return c.onMember("membertoken", "On the leader, void every token of a member, which stays in the set", admin.Admin.DeleteToken)
}
