package ctl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
)

// workloadNamespace is the one given with -n, or the context's.
func (c *cli) workloadNamespace() (string, error) {
	namespace, _, err := c.flags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// workloadListing is one thing that `get` shows of the Services in a workload's Namespace.
type workloadListing[T any] struct {
	// plural is what messages call the items.
	plural string
	// read takes the empty Namespace for all.
	read  func(ctx context.Context, reader client.Reader, namespace string) ([]T, error)
	name  func(T) string
	table func(items []T, withNamespace, wide bool) error
}

// complete gives cmd its flags and its work.
func (l workloadListing[T]) complete(c *cli, cmd *cobra.Command) *cobra.Command {
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every Namespace")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, wanted []string) error {
		reader, namespace, err := c.inWorkloads(*everywhere)
		if err != nil {
			return err
		}
		items, err := l.read(cmd.Context(), reader, namespace)
		if err != nil {
			return err
		}
		place := where([]string{namespace})
		items, err = pick(items, l.name, wanted, l.plural+" "+place)
		switch {
		case err != nil:
			return err
		case *format == "json" || *format == "yaml":
			return printValue(c.Out, *format, map[string][]T{"items": items})
		case len(items) == 0:
			fmt.Fprintf(c.ErrOut, "No %s found %s.\n", l.plural, place)
			return nil
		}
		return l.table(items, *everywhere, *format == "wide")
	}
	return cmd
}

// inWorkloads returns a client, and the Namespace in which to look for Services. The empty one is all.
func (c *cli) inWorkloads(everywhere bool) (_ client.Reader, namespace string, _ error) {
	reader, err := c.client()
	if err != nil || everywhere {
		return reader, metav1.NamespaceAll, err
	}
	namespace, err = c.workloadNamespace()
	return reader, namespace, err
}

func (c *cli) getServices() *cobra.Command {
	return workloadListing[*status.Service]{
		plural: "services",
		read:   status.Services,
		name:   func(s *status.Service) string { return s.Name },
		table:  c.printServices,
	}.complete(c, &cobra.Command{
		Use:     "services [NAME...]",
		Aliases: []string{"service", "svc"},
		Short:   "List multi-cluster Services, with each cluster's ready endpoints and share of the traffic",
	})
}

func (c *cli) printServices(services []*status.Service, withNamespace, wide bool) error {
	headers := []string{
		when(withNamespace, "Namespace"),
		"Name", "Type", "IPs", "Ports", "Ready endpoints", "Conflicts", "Age", "Routing", "Prefer", "Share",
		when(slices.ContainsFunc(services, func(s *status.Service) bool { return s.Weights != "" }), "Weights"),
	}
	return printTable(c.Out, false, headers,
		mapSlice(services, func(s *status.Service) []string { return serviceRow(s, wide) }))
}

func serviceRow(s *status.Service, wide bool) []string {
	ports := mapSlice(s.Ports, func(p mcs.ServicePort) string { return fmt.Sprintf("%d/%s", p.Port, p.Protocol) })
	conflicts := mapSlice(s.Conflicts, func(c v1alpha1.Conflict) string { return string(c.Reason) })
	var clusters, reasons, shares []string
	for _, e := range s.Clusters {
		limit := when(e.Traffic != "" && e.Traffic != status.TrafficAll, "("+e.Traffic+")")
		clusters = append(clusters, fmt.Sprintf("%s=%d/%d%s", e.ClusterID, e.Ready, e.Total, limit))
		if e.Share != nil {
			shares = append(shares, fmt.Sprintf("%s=%d%%", e.ClusterID, *e.Share))
		}
		for _, l := range e.LeftOut {
			lastResort := when(e.LastResort && l.Reason == e.Reason, "(LastResort)")
			some := when(l.Endpoints < e.Total, fmt.Sprintf("(%d)", l.Endpoints))
			reasons = append(reasons, fmt.Sprintf("%s=%s%s%s", e.ClusterID, l.Reason, some, lastResort))
		}
	}
	list := lister(wide)
	return []string{
		s.Namespace, s.Name, string(s.Type), list(s.IPs), list(ports),
		list(clusters), list(conflicts), age(&s.Created), list(reasons), preference(s), list(shares), s.Weights,
	}
}

// lister returns how a table shows a list: whole, or only its first few items.
func lister(wide bool) func([]string) string {
	if wide {
		return func(items []string) string { return strings.Join(items, ",") }
	}
	return few
}

// preference is the list that holds, and whose it is: "local,*(east)".
func preference(s *status.Service) string {
	return when(s.PreferFrom != "", cmp.Or(s.Prefer, "none")+"("+s.PreferFrom+")")
}

// pick returns the items that were asked for by name, or all if none was. among says where they were looked for.
func pick[T any](items []T, name func(T) string, wanted []string, among string) ([]T, error) {
	for _, w := range wanted {
		if !slices.ContainsFunc(items, func(item T) bool { return name(item) == w }) {
			return nil, fmt.Errorf("%q is not among the %s", w, among)
		}
	}
	unwanted := func(item T) bool { return len(wanted) > 0 && !slices.Contains(wanted, name(item)) }
	return slices.DeleteFunc(items, unwanted), nil
}
