package ctl

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
)

const atollImageUsage = "Atoll's image; without one, all but the Deployment is installed"

// deployCommand returns `deploy ROLE`, and the options that its flags fill in.
func deployCommand(role manifests.Role, short, imageUsage string) (*cobra.Command, *manifests.Options) {
	cmd := &cobra.Command{Use: string(role), Short: short}
	o := &manifests.Options{Role: role}
	cmd.Flags().StringVar(&o.Image, "image", "", imageUsage)
	return cmd, o
}

// controllerCommand is deployCommand for the leader or the member.
func controllerCommand(role manifests.Role) (*cobra.Command, *manifests.Options) {
	return deployCommand(role,
		fmt.Sprintf("Install or upgrade the %s, in Namespace %s by default", role, role.Namespace()),
		"the controller's image; without one, all but the controller is installed")
}

func (c *cli) deployLeader() *cobra.Command {
	cmd, o := controllerCommand(manifests.Leader)
	return c.changing(cmd, o.Role, func(ctx context.Context, a admin.Admin, _ []string) error {
		return a.Deploy(ctx, *o)
	})
}

func (c *cli) deployMember() *cobra.Command {
	cmd, o := controllerCommand(manifests.Member)
	pathNames := cmd.Flags().StringSlice("paths", nil,
		"install what these paths need, and remove the rest: tunnel, proxy, both, or none; "+
			"by default a new install gets both, and an upgrade keeps what it has")
	agent := cmd.Flags().Bool("agent", true,
		"run the DaemonSet of the Tunnel path; false removes it, and an upgrade keeps the choice")
	cmd.MarkFlagsMutuallyExclusive("paths", "agent")
	cmd.Flags().StringVar(&o.WebhookURL, "webhook-url", "",
		"where a controller that runs outside the cluster serves the webhook, such as https://localhost:9443")
	return c.changing(cmd, o.Role, func(ctx context.Context, a admin.Admin, _ []string) error {
		if cmd.Flags().Changed("paths") {
			paths, err := parsePathsOrNone(*pathNames)
			if err != nil {
				return err
			}
			return a.DeployPaths(ctx, *o, paths)
		}
		if cmd.Flags().Changed("agent") {
			o.Agent = agent
		}
		return a.DeployMember(ctx, *o)
	})
}

func (c *cli) deployDNS() *cobra.Command {
	cmd, o := deployCommand(manifests.DNS,
		"On a member, run a CoreDNS that answers for clusterset.local", "another image of CoreDNS, 1.12.2 or later")
	cmd.Flags().StringVar(&o.ClusterIP, "cluster-ip", "",
		"a fixed address for its Service, so that the stanza which forwards to it can be written beforehand")
	patch := cmd.Flags().Bool("patch-corefile", false,
		"add that stanza where the cluster's DNS and its caches read it; undeploy takes it out again")
	return c.changing(cmd, o.Role, func(ctx context.Context, a admin.Admin, _ []string) error {
		return a.DeployDNS(ctx, *o, *patch)
	})
}

func (c *cli) deployRegistry() *cobra.Command {
	cmd, o := deployCommand(manifests.Registry,
		"Beside a member's controller, run the leased registry", atollImageUsage)
	hosts := cmd.Flags().StringSlice("hosts", nil,
		"names and addresses, besides its Service's name, "+
			"for the certificate that is made if the Secret atoll-registry-tls is missing")
	return c.changing(cmd, o.Role, func(ctx context.Context, a admin.Admin, _ []string) error {
		return a.DeployRegistry(ctx, *o, *hosts)
	})
}

func (c *cli) deployConsulSync() *cobra.Command {
	cmd, o := deployCommand(manifests.ConsulSync,
		"Beside the leader, keep a Consul catalog equal to the set's exported Services", atollImageUsage)
	cmd.Flags().StringToStringVar(&o.Env, "env", nil,
		"Consul's environment variables, such as CONSUL_HTTP_ADDR=consul:8500; "+
			"an empty value removes one; the Secret atoll-consul, if there is one, is at /etc/consul")
	allow := cmd.Flags().StringSlice("allow-namespaces", nil, "sync only the Services of these Namespaces")
	deny := cmd.Flags().StringSlice("deny-namespaces", nil, "sync no Service of these Namespaces")
	return c.changing(cmd, o.Role, func(ctx context.Context, a admin.Admin, _ []string) error {
		return a.DeployConsulSync(ctx, *o, *allow, *deny)
	})
}

func (c *cli) undeploy(role manifests.Role, short string) *cobra.Command {
	return c.changing(&cobra.Command{Use: string(role), Short: short}, role,
		func(ctx context.Context, a admin.Admin, _ []string) error {
			// It goes on, since it also finishes an uninstall that was cut short.
			if otherRole := a.CheckRole(ctx, role); otherRole != nil {
				fmt.Fprintf(c.ErrOut, "warning: %v\n", otherRole)
			}
			return a.Undeploy(ctx, role)
		})
}

func (c *cli) undeployConsulSync() *cobra.Command {
	cmd := &cobra.Command{Use: string(manifests.ConsulSync), Short: "Uninstall the Consul sync"}
	purge := cmd.Flags().Bool("purge", false, "first remove the set's entries from Consul")
	keep := cmd.Flags().Bool("keep", false, "leave them in Consul, where they no longer follow their endpoints")
	cmd.MarkFlagsMutuallyExclusive("purge", "keep")
	return c.changing(cmd, manifests.ConsulSync, func(ctx context.Context, a admin.Admin, _ []string) error {
		return a.UndeployConsulSync(ctx, *purge, *keep)
	})
}
