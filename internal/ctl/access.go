package ctl

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/status"
)

func (c *cli) export() *cobra.Command {
	cmd := serviceCommand("Offer a Service to the set")
	to := cmd.Flags().StringArray("to", nil,
		"the clusters that may call it, such as west,north, or * for all; by default all, or those that already may")
	selector := cmd.Flags().String("to-selector", "",
		"admit the clusters whose MemberClusters have these labels, such as env=prod")
	return c.onService("export", cmd, func(a admin.Admin, ctx context.Context, name string) error {
		var callers admin.Callers
		if cmd.Flags().Changed("to") {
			callers.To = new(strings.Join(*to, ","))
		}
		if cmd.Flags().Changed("to-selector") {
			callers.Selector = selector
		}
		return a.Export(ctx, name, callers)
	})
}

func (c *cli) getAccess() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "access [NAME...]",
		Short: "List who can call each exported Service: on a member its own, and on the leader all",
	}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every Namespace")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, wanted []string) error {
		reader, namespace, err := c.inWorkloads(*everywhere)
		if err != nil {
			return err
		}
		all, err := status.AccessIn(cmd.Context(), reader, namespace)
		if err != nil {
			return err
		}
		place := where([]string{namespace})
		all, err = pick(all, func(a status.Access) string { return a.Name }, wanted, "exports "+place)
		switch {
		case err != nil:
			return err
		case *format == "json" || *format == "yaml":
			return printValue(c.Out, *format, map[string][]status.Access{"items": all})
		case len(all) == 0:
			fmt.Fprintf(c.ErrOut, "No exports found %s.\n", place)
			return nil
		}
		headers := []string{
			when(*everywhere, "Namespace"), "Name", "Exporter", "Admitted", "Refused", "Problems", "Rule",
		}
		return printTable(c.Out, false, headers,
			mapSlice(all, func(a status.Access) []string { return accessRow(a, lister(*format == "wide")) }))
	}
	return cmd
}

func accessRow(a status.Access, list func([]string) string) []string {
	admitted := list(a.Admitted)
	if a.Rule == "" {
		admitted = "*"
	}
	return []string{a.Namespace, a.Name, a.Exporter, admitted, list(a.Refused), list(a.Problems), a.Rule}
}
