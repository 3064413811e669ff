package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"atoll.dev/atoll/internal/manifests"
	"atoll.dev/atoll/internal/overview"
)

func (c *cli) status() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show this cluster's part in its set; exit 1 when something is wrong", Args: cobra.NoArgs}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every Namespace")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reader, err := c.client()
		if err != nil {
			return err
		}
		namespaces := c.namespaces(*everywhere, onBoth...)
		report, err := overview.Gather(cmd.Context(), reader, namespaces)
		if err != nil {
			return err
		}
		if len(report.Sets) == 0 {
			return fmt.Errorf("this cluster has no ClusterSet %s, or run `atollctl init` or `atollctl join`", where(namespaces))
		}
		if err := c.printReport(report, *format); err != nil || report.Healthy {
			return err
		}
		return errReported
	}
	return cmd
}

func (c *cli) printReport(report overview.Report, format string) error {
	if format == "json" || format == "yaml" {
		return printValue(c.Out, format, report)
	}
	for i := range report.Sets {
		if i > 0 {
			fmt.Fprintln(c.Out)
		}
		if err := c.printSet(&report.Sets[i], format == "wide"); err != nil {
			return err
		}
	}
	return nil
}

func (c *cli) printSet(set *overview.Set, wide bool) error {
	fmt.Fprintf(c.Out, "ClusterSet:  %s (this cluster is the %s %q%s)\n", set.Name, set.Role, set.ClusterID, when(set.Drained, ", drained"))
	first := "Member"
	if set.Role == manifests.Member {
		first = "Peer"
		fmt.Fprintf(c.Out, "Leader:      %s, %s\n", set.Leader, when(!set.Connected, "not ")+"connected")
		gateway := "<none>"
		if set.Gateway != nil {
			gateway = fmt.Sprintf("%s on Node %s", gatewayAddresses(set.Gateway.Gateway), set.Gateway.NodeName)
		}
		fmt.Fprintf(c.Out, "Gateway:     %s\n", gateway)
		fmt.Fprintf(c.Out, "Services:    %d exported, %d imported\n", set.Services.Exported, set.Services.Imported)
	} else {
		fmt.Fprintf(c.Out, "Services:    %d, from %d exports\n", set.Services.Imported, set.Services.Exported)
	}
	if len(set.Problems) == 0 {
		fmt.Fprintln(c.Out, "Problems:    none")
	} else {
		fmt.Fprintln(c.Out, "Problems:")
	}
	const most = 10
	for i, p := range set.Problems {
		if i == most && !wide {
			fmt.Fprintf(c.Out, "  and %d more: see -o wide\n", len(set.Problems)-most)
			break
		}
		fmt.Fprintf(c.Out, "  %s: %s: %s\n", p.Object, p.Reason, printers.EscapeTerminal(strings.ReplaceAll(p.Message, "\n", " ")))
	}

	if len(set.Members) == 0 {
		return nil
	}
	var rows [][]string
	for _, m := range set.Members {
		rows = append(rows, []string{m.ClusterID, string(m.State) + when(m.Drained, ",Drained") + when(m.Excluded, ",Excluded"), gatewayAddresses(m.Gateways...), few(m.PodCIDRs), few(m.ServiceCIDRs), tunnelState(m.Tunnel)})
	}
	fmt.Fprintln(c.Out)
	probed := slices.ContainsFunc(set.Members, func(m overview.Member) bool { return m.Tunnel != nil })
	return printTable(c.Out, wide, []string{first, "State", "Gateway", "Pod CIDRs", "Service CIDRs+", "Tunnel" + when(!probed, "+")}, rows)
}

func tunnelState(t *overview.Tunnel) string {
	switch {
	case t == nil:
		return ""
	case !t.Up:
		return "Down"
	case t.RoundTrip == nil:
		return "Up"
	}
	return "Up (" + t.RoundTrip.Duration.String() + ")"
}
