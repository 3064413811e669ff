package ctl

import (
	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/status"
)

func (c *cli) getAccess() *cobra.Command {
	return workloadListing[status.Access]{
		plural: "exports",
		read:   status.AccessIn,
		name:   func(a status.Access) string { return a.Name },
		table:  c.printAccess,
	}.complete(c, &cobra.Command{
		Use:   "access [NAME...]",
		Short: "List who can call each exported Service: on a member its own, and on the leader all",
	})
}

func (c *cli) printAccess(all []status.Access, withNamespace, wide bool) error {
	headers := []string{when(withNamespace, "Namespace"), "Name", "Exporter", "Admitted", "Refused", "Problems", "Rule"}
	return printTable(c.Out, false, headers,
		mapSlice(all, func(a status.Access) []string { return accessRow(a, lister(wide)) }))
}

func accessRow(a status.Access, list func([]string) string) []string {
	admitted := list(a.Admitted)
	if a.Rule == "" {
		admitted = "*"
	}
	return []string{a.Namespace, a.Name, a.Exporter, admitted, list(a.Refused), list(a.Problems), a.Rule}
}
