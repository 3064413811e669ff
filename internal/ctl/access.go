package ctl

import (
	"fmt"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/status"
)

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
