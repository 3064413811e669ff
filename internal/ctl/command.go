package ctl

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
)

// group returns a command that only has subcommands, and fails without one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                name,
		Short:              short,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE:               missingSubcommand,
	}
	cmd.AddCommand(commands...)
	return cmd
}

func missingSubcommand(cmd *cobra.Command, _ []string) error {
	known := mapSlice(cmd.Commands(), func(sub *cobra.Command) string {
		return strings.TrimSuffix(sub.Use, " [NAME...]")
	})
	return fmt.Errorf("`%s` takes one of: %s", cmd.CommandPath(), strings.Join(known, ", "))
}

// takes requires one argument, and names it.
func takes(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("`%s` takes one argument, %s", cmd.CommandPath(), what)
		}
		return nil
	}
}

func requireFlags(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

// adminFunc is the work of a command that changes a cluster.
type adminFunc func(ctx context.Context, a admin.Admin, args []string) error

// changing completes a command that changes a cluster, with the flags that all such commands have.
func (c *cli) changing(cmd *cobra.Command, role manifests.Role, run adminFunc) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "change nothing, and print the manifests that would be applied")
	wait := cmd.Flags().Bool("wait", true, "wait until the change has taken effect")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "how long to wait")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, err := c.client()
		// The manifests of an installation depend on no cluster.
		offline := *dryRun && cmd.Parent().Name() == "deploy"
		// A move has contexts of its own.
		if err != nil && !offline && cmd.Parent().Name() != "move" {
			return err
		}
		a := admin.Admin{
			Client: cluster, Namespace: c.namespace(role), Proxies: c.proxies(), Out: c.Out, DryRun: *dryRun,
		}
		if *wait {
			a.Wait = *timeout
		}
		return run(cmd.Context(), a, args)
	}
	return cmd
}

// inRole is changing for a command that means nothing in a cluster of the other role.
func (c *cli) inRole(cmd *cobra.Command, role manifests.Role, run adminFunc) *cobra.Command {
	return c.changing(cmd, role, func(ctx context.Context, a admin.Admin, args []string) error {
		if err := a.CheckRole(ctx, role); err != nil {
			return err
		}
		return run(ctx, a, args)
	})
}

// onCluster returns a command that has no argument and no flags of its own.
func (c *cli) onCluster(
	role manifests.Role, name, short string, do func(admin.Admin, context.Context) error,
) *cobra.Command {
	return c.inRole(&cobra.Command{Use: name, Short: short}, role,
		func(ctx context.Context, a admin.Admin, _ []string) error { return do(a, ctx) })
}

// clusterMethod is a method of Admin that takes a cluster ID.
type clusterMethod func(a admin.Admin, ctx context.Context, clusterID string) error

func (do clusterMethod) run(ctx context.Context, a admin.Admin, args []string) error {
	return do(a, ctx, args[0])
}

// onMember returns a command that runs on the leader, and whose argument is a cluster ID.
func (c *cli) onMember(name, short string, do clusterMethod) *cobra.Command {
	return c.inRole(&cobra.Command{
		Use:               name + " ID",
		Short:             short,
		Args:              takes("the member's cluster ID"),
		ValidArgsFunction: members.complete(c),
	}, manifests.Leader, do.run)
}

// onPeer returns a command that runs on a member, and whose argument is a cluster ID.
func (c *cli) onPeer(name, short string, do clusterMethod) *cobra.Command {
	return c.inRole(&cobra.Command{
		Use:               name + " ID",
		Short:             short,
		Args:              takes("a cluster ID"),
		ValidArgsFunction: clusterInfoImports.complete(c),
	}, manifests.Member, do.run)
}
