package ctl

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"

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
	serverName := cmd.Flags().String("tls-server-name", "",
		"the name that members expect in its certificate; without --server, the default is the kubeconfig's")
	proxyURL := cmd.Flags().String("proxy-url", "", "the proxy through which members reach it, or '' for none; "+
		"without --server, the default is the kubeconfig's, unless that is on this machine")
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
			TLSServerName: strings.TrimSpace(*serverName), ProxyURL: strings.TrimSpace(*proxyURL),
			FromKubeconfig: *server == "",
		}
		if in.FromKubeconfig {
			in.TLSServerName = cmp.Or(in.TLSServerName, config.ServerName)
		}
		if own := a.Proxies[config.Host]; in.FromKubeconfig && !cmd.Flags().Changed("proxy-url") && !isOnLoopback(own) {
			in.ProxyURL = own
		}
		if a.DryRun {
			_, err := a.CreateToken(ctx, in)
			return err
		}
		return c.writeJoinFile(ctx, a, in, *path)
	})
}

// isOnLoopback is true of a proxy that only this machine has, such as a tunnel of ssh or tsh.
func isOnLoopback(proxyURL string) bool {
	proxy, err := join.ParseProxyURL(proxyURL)
	if err != nil {
		return false
	}
	return strings.EqualFold(proxy.Hostname(), "localhost") || net.ParseIP(proxy.Hostname()).IsLoopback()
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
	if proxy, err := join.ParseProxyURL(file.ProxyURL); err == nil {
		fmt.Fprintf(c.Out, "The member will go through the proxy %s. If it should not, give --proxy-url ''.\n",
			proxy.Host)
	}
	return nil
}
