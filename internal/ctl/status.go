package ctl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/network/tunnelstatus"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// These keep a set within 24 lines, unless the output is wide.
const (
	maxProblems = 5
	maxMembers  = 10
)

const clearScreen = "\x1b[H\x1b[2J"

// separators go between two states of a watch that is not on a terminal, by output format.
var separators = map[string]string{"": "\n", "wide": "\n", "yaml": "---\n"}

func (c *cli) status() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show this cluster's part in its set, problems first; exit 1 when something is wrong",
		Args:  cobra.NoArgs,
	}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every Namespace")
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again whenever it changes, until interrupted")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reader, err := c.client()
		if err != nil {
			return err
		}
		namespaces := c.namespaces(*everywhere, onBoth...)
		show := func(out io.Writer) error {
			report, err := status.Gather(cmd.Context(), reader, namespaces)
			if err != nil {
				return err
			}
			if len(report.Sets) == 0 {
				return fmt.Errorf("this cluster has no ClusterSet %s, or run `atollctl init` or `atollctl join`",
					where(namespaces))
			}
			if err := printReport(out, report, *format); err != nil || report.Healthy {
				return err
			}
			return errReported
		}
		if *watch {
			c.watch(cmd.Context(), *format, show)
			return nil
		}
		return show(c.Out)
	}
	return cmd
}

// watch goes on after errors, since an outage is when one watches.
// It redraws a terminal, and appends each new state to any other output.
func (c *cli) watch(ctx context.Context, format string, show func(io.Writer) error) {
	var previous string
	for ctx.Err() == nil {
		var current strings.Builder
		began := time.Now()
		if err := show(&current); err != nil && !errors.Is(err, errReported) {
			fmt.Fprintln(&current, "error:", explain(err))
		}
		if ctx.Err() == nil && current.String() != previous {
			if printers.IsTerminal(c.Out) {
				fmt.Fprint(c.Out, clearScreen)
			} else if previous != "" {
				fmt.Fprint(c.Out, separators[format])
			}
			previous = current.String()
			fmt.Fprint(c.Out, previous)
		}
		// Each poll lists every Service, so a large set is polled less often.
		select {
		case <-ctx.Done():
		case <-time.After(max(time.Second, 2*time.Since(began))):
		}
	}
}

func printReport(out io.Writer, report status.Report, format string) error {
	if format == "json" || format == "yaml" {
		return printValue(out, format, report)
	}
	for i := range report.Sets {
		if i > 0 {
			fmt.Fprintln(out)
		}
		printSummary(out, &report.Sets[i], format == "wide")
		if err := printMembers(out, &report.Sets[i], format == "wide"); err != nil {
			return err
		}
	}
	return nil
}

func printSummary(out io.Writer, set *status.Set, wide bool) {
	fmt.Fprintf(out, "ClusterSet:  %s (this cluster is the %s %q%s)\n",
		set.Name, set.Role, set.ClusterID, when(set.Drained, ", drained"))
	if len(set.Problems) == 0 {
		fmt.Fprintln(out, "Problems:   ", good("none"))
	} else {
		fmt.Fprintln(out, "Problems:   ", bad(len(set.Problems)))
	}
	for i, p := range set.Problems {
		if i == maxProblems && !wide {
			fmt.Fprintf(out, "  and %d more: see -o wide\n", len(set.Problems)-i)
			break
		}
		fmt.Fprintf(out, "  %s: %s: %s\n", p.Object, bad(p.Reason), oneLine(p.Message))
	}
	if set.Role == manifests.Leader {
		fmt.Fprintf(out, "Services:    %d, from %d export%s\n",
			set.Services.Imported, set.Services.Exported, when(set.Services.Exported != 1, "s"))
		return
	}
	fmt.Fprintf(out, "Leader:      %s, %s\n", set.Leader, when(!set.Connected, "not ")+"connected")
	printOwnPaths(out, set)
	fmt.Fprintf(out, "Services:    %d exported, %d imported\n", set.Services.Exported, set.Services.Imported)
	if len(set.LeftOut) > 0 {
		counts := mapSlice(set.LeftOut, func(l routing.LeftOut) string {
			return fmt.Sprintf("%d in %s (%s)", l.Endpoints, l.ClusterID, l.Reason)
		})
		fmt.Fprintf(out, "Left out:    %s\n", problem.Few(counts, ", "))
	}
}

// printOwnPaths has a line for each path that a member offers.
func printOwnPaths(out io.Writer, set *status.Set) {
	if slices.Contains(set.Paths, v1alpha1.PathTunnel) {
		gateway := "<none>"
		if set.Gateway != nil {
			gateway = fmt.Sprintf("%s on Node %s", gatewayAddress(set.Gateway.Gateway), set.Gateway.NodeName)
		}
		fmt.Fprintf(out, "Gateway:     %s%s\n", gateway, when(set.Ingress == v1alpha1.IngressAll, ", with ingress All"))
	}
	if set.Proxy != nil {
		fmt.Fprintf(out, "Proxy:       %s\n", set.Proxy)
	}
}

// The order of the table's rows: members that need attention come first.
const (
	rankUnhealthy = iota
	rankUnusual
	rankReady
)

func rank(m status.Member) int {
	switch {
	case m.State == v1alpha1.MemberUnreachable,
		m.State == v1alpha1.MemberEvicted,
		m.HeldUntil != nil,
		m.Tunnel != nil && !m.Tunnel.Up,
		m.Link != nil && !m.Link.Up,
		m.Path == v1alpha1.PathNone:
		return rankUnhealthy
	case m.State != v1alpha1.MemberReady, m.Drained, m.Excluded:
		return rankUnusual
	}
	return rankReady
}

func printMembers(out io.Writer, set *status.Set, wide bool) error {
	if len(set.Members) == 0 {
		return nil
	}
	shown := slices.SortedStableFunc(slices.Values(set.Members), func(a, b status.Member) int {
		return rank(a) - rank(b)
	})
	var rest []status.Member
	if len(shown) > maxMembers && !wide {
		shown, rest = shown[:maxMembers], shown[maxMembers:]
	}
	fmt.Fprintln(out)
	err := printColoured(out, wide, memberHeaders(set.Role, shown),
		mapSlice(shown, memberRow), func(row int) bool { return rank(shown[row]) == rankUnhealthy })
	if len(rest) > 0 {
		fmt.Fprintf(out, "and %d more%s: see -o wide\n", len(rest), when(rank(rest[0]) == rankReady, ", all Ready"))
	}
	return err
}

// memberHeaders keeps the columns of a path that no row has for the wide output.
func memberHeaders(role manifests.Role, rows []status.Member) []string {
	var proxies, gateways, tunnels, links bool
	for _, m := range rows {
		proxies = proxies || m.Proxy != nil
		gateways = gateways || len(m.Gateways) > 0
		tunnels = tunnels || m.Tunnel != nil
		links = links || m.Link != nil
	}
	wideUnless := func(useful bool) string { return when(!useful, "+") }
	name, isMember := "Member", role == manifests.Member
	if isMember {
		name = "Peer"
	}
	return []string{
		name,
		"State",
		"Gateway" + wideUnless(gateways || !proxies),
		"Pod CIDRs" + wideUnless(gateways || !proxies),
		"Service CIDRs+",
		"Tunnel" + wideUnless(tunnels),
		when(isMember, "Path"),
		"Proxy" + wideUnless(proxies),
		when(isMember, "Link"+wideUnless(links)),
		when(isMember, "Path reason+"),
	}
}

func memberRow(m status.Member) []string {
	return []string{
		m.ClusterID,
		string(m.State) + when(m.Drained, ",Drained") + when(m.Excluded, ",Excluded"),
		gatewayAddress(m.Gateways...),
		few(m.PodCIDRs),
		few(m.ServiceCIDRs),
		tunnelState(m.Tunnel),
		string(m.Path),
		proxyAddresses(m.Proxy),
		linkState(m.Link),
		oneLine(m.PathReason),
	}
}

func linkState(l *status.Link) string {
	switch {
	case l == nil:
		return ""
	case l.Up:
		return "Up"
	}
	return "Down"
}

func tunnelState(t *tunnelstatus.Tunnel) string {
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
