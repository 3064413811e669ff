package ctl

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/textfile"
)

func (c *cli) createToken() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "membertoken ID --output-file FILE",
		Short: "On the leader, admit a member and write its join file",
		Args:  takes("the member's cluster ID"),
	}
	path := cmd.Flags().String("output-file", "", "where to write the join file, with mode 0600")
	caFile := cmd.Flags().String("certificate-authority", "",
		"a PEM file with the CA that members should trust; the default is the kubeconfig's")
	server := cmd.Flags().String("server", "",
		"the URL at which members reach the leader; the default is the kubeconfig's")
	ttl := cmd.Flags().Duration("ttl", join.TokenLife,
		"how long the token lives; a member that has joined renews its own")
	return c.inRole(cmd, manifests.Leader, func(ctx context.Context, a admin.Admin, args []string) error {
		config, err := c.config()
		if err != nil {
			return err
		}
		ca, err := readCA(*caFile, config)
		if err != nil {
			return fmt.Errorf("cannot read the CA (%w): give a PEM file with --certificate-authority", err)
		}
		in := admin.Invitation{
			ClusterID: args[0], Server: cmp.Or(*server, config.Host), CA: ca, TTL: *ttl,
			FromKubeconfig: *server == "",
		}
		if a.DryRun {
			_, err := a.CreateToken(ctx, in)
			return err
		}
		return c.writeJoinFile(ctx, a, in, *path)
	})
}

// readCA returns the CA in a file or, without one, the kubeconfig's, which may be none.
func readCA(path string, config *rest.Config) (string, error) {
	if path != "" {
		return textfile.ReadFile(path, textfile.MaxPEM)
	}
	if len(config.CAData) == 0 && config.CAFile != "" {
		return textfile.ReadFile(config.CAFile, textfile.MaxPEM)
	}
	return string(config.CAData), nil
}

// writeJoinFile admits nobody if it cannot write the file.
func (c *cli) writeJoinFile(ctx context.Context, a admin.Admin, in admin.Invitation, path string) error {
	var file join.File
	if err := replaceFile(path, func() (_ []byte, err error) {
		file, err = a.CreateToken(ctx, in)
		if err != nil {
			return nil, err
		}
		return file.Marshal()
	}); err != nil {
		return err
	}
	fmt.Fprintf(c.Out, "Wrote %s, which is good until %s and points at %s.\n"+
		"On the member, run: atollctl join -f %[1]s\n", path, file.ExpiresAt, file.Server)
	return nil
}
