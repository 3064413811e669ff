package ctl

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/names"
)

func (c *cli) export() *cobra.Command {
	services := servicesCommand("Offer Services to the set")
	namespace := namespaceCommand("Offer all Services of a Namespace to the set, also those that come later")
	serviceCallers, namespaceCallers := callersFlags(services), callersFlags(namespace)
	return group("export", "Offer Services to the set",
		c.onServices(services, func(a admin.Admin, ctx context.Context, s admin.Selection) error {
			return a.Export(ctx, s, serviceCallers())
		}),
		c.onNamespace(namespace, func(a admin.Admin, ctx context.Context) error {
			return a.ExportNamespace(ctx, namespaceCallers())
		}),
	)
}

func (c *cli) unexport() *cobra.Command {
	return group("unexport", "Take Services back from the set",
		c.onServices(servicesCommand("Take Services back from the set"), admin.Admin.Unexport),
		c.onNamespace(namespaceCommand("Take back what `export namespace` has offered"), admin.Admin.UnexportNamespace),
	)
}

// callersFlags adds the flags that say who may call, and returns what reads them.
func callersFlags(cmd *cobra.Command) func() admin.Callers {
	to := cmd.Flags().StringArray("to", nil,
		"the clusters that may call it, such as west,north, or * for all; by default all, or those that already may")
	selector := cmd.Flags().String("to-selector", "",
		"admit the clusters whose MemberClusters have these labels, such as env=prod")
	return func() (callers admin.Callers) {
		if cmd.Flags().Changed("to") {
			callers.To = new(strings.Join(*to, ","))
		}
		if cmd.Flags().Changed("to-selector") {
			callers.Selector = selector
		}
		return callers
	}
}

func servicesCommand(short string) *cobra.Command {
	return &cobra.Command{
		Use: "service [NAME...]", Aliases: []string{"services", "svc"}, Short: short, Args: cobra.ArbitraryArgs,
	}
}

// onServices completes a servicesCommand.
func (c *cli) onServices(
	cmd *cobra.Command, do func(admin.Admin, context.Context, admin.Selection) error,
) *cobra.Command {
	var s admin.Selection
	cmd.Flags().BoolVar(&s.All, "all", false, "all Services that the Namespace has now")
	cmd.Flags().StringVarP(&s.Selector, "selector", "l", "", "the Services with these labels, such as tier=web")
	cmd.MarkFlagsMutuallyExclusive("all", "selector")
	return c.inRole(cmd, manifests.Member, func(ctx context.Context, a admin.Admin, args []string) (err error) {
		a.Namespace, err = c.workloadNamespace()
		if err != nil {
			return err
		}
		s.Names, s.Selector = mapSlice(args, strings.TrimSpace), strings.TrimSpace(s.Selector)
		return do(a, ctx, s)
	})
}

func namespaceCommand(short string) *cobra.Command {
	return &cobra.Command{
		Use: "namespace NAME", Aliases: []string{"ns"}, Short: short, Args: takes("the Namespace's name"),
	}
}

// onNamespace completes a namespaceCommand.
func (c *cli) onNamespace(cmd *cobra.Command, do func(admin.Admin, context.Context) error) *cobra.Command {
	return c.inRole(cmd, manifests.Member, func(ctx context.Context, a admin.Admin, args []string) error {
		a.Namespace = strings.TrimSpace(args[0])
		if err := names.ValidateLabel("Namespace", a.Namespace); err != nil {
			return err
		}
		return do(a, ctx)
	})
}
