package ctl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/names"
)

// maxDetailWidth is where a table that is not wide cuts a finding's detail.
const maxDetailWidth = 90

func (c *cli) traceService() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service NAME",
		Short: "Follow a Service hop by hop, and name the first that is broken; exit 1 if one is",
		Args:  takes("the Service's name"),
	}
	contexts := cmd.Flags().StringSlice("contexts", nil,
		"the contexts of its exporters, the leader and its importers; the default is the current one")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		clients, err := c.clients(*contexts)
		if err != nil {
			return err
		}
		// Without a current context there is still -n.
		namespace, _, _ := c.flags.ToRawKubeConfigLoader().Namespace()
		key := types.NamespacedName{
			Namespace: cmp.Or(*c.flags.Namespace, namespace, metav1.NamespaceDefault),
			Name:      strings.TrimSpace(args[0]),
		}
		if err := errors.Join(
			names.ValidateLabel("Namespace", key.Namespace), names.ValidateLabel("name", key.Name),
		); err != nil {
			return err
		}
		findings, err := diagnose.Trace(cmd.Context(), clients, key)
		if err != nil {
			return err
		}
		return c.printFindings(findings, *format, "Hop", func(broken []diagnose.Finding) {
			fmt.Fprintf(c.Out, "\nThe first broken hop is %s in %s: %s\n",
				bad(broken[0].Subject), broken[0].Cluster, oneLine(broken[0].Detail))
		})
	}
	return cmd
}

func (c *cli) check() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check a cluster before or after an install; exit 1 if something is broken",
		Args:  cobra.NoArgs,
	}
	contexts := cmd.Flags().StringSlice("contexts", nil,
		"several contexts, whose CIDRs and versions are then compared; the default is the current one")
	path := cmd.Flags().StringP("filename", "f", "",
		"the cluster's join file, to test the connection to the leader before joining")
	role := cmd.Flags().String("role", string(manifests.Member),
		"what a cluster without Atoll is meant to be: leader or member")
	pre := cmd.Flags().Bool("pre", false,
		"check only what matters before a join, and say in full which paths will work, and why")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := c.checkOptions(manifests.Role(strings.ToLower(*role)), *contexts, *path)
		if err != nil {
			return err
		}
		o.Pre = *pre
		if o.Pre {
			*format = cmp.Or(*format, "wide")
		}
		return c.printFindings(diagnose.Check(cmd.Context(), o), *format, "Check", func(broken []diagnose.Finding) {
			for _, f := range broken {
				fmt.Fprintf(c.Out, "\n%s in %s: %s\n", bad(f.Subject), f.Cluster, oneLine(f.Detail))
			}
		})
	}
	return cmd
}

func (c *cli) checkOptions(role manifests.Role, contexts []string, joinFile string) (o diagnose.CheckOptions, _ error) {
	if role != manifests.Leader && role != manifests.Member {
		return o, errors.New("--role takes leader or member")
	}
	clients, err := c.clients(contexts)
	if err != nil {
		return o, err
	}
	o = diagnose.CheckOptions{
		Role:      role,
		Namespace: *c.flags.Namespace,
		Clients:   clients,
		Versions:  map[string]discovery.ServerVersionInterface{},
	}
	for name := range clients {
		config, err := c.in(name).config()
		if err != nil {
			return o, err
		}
		o.Versions[name], err = discovery.NewDiscoveryClientForConfig(config)
		if err != nil {
			return o, err
		}
	}
	if joinFile == "" {
		return o, nil
	}
	if len(clients) > 1 {
		return o, errors.New("a join file is for one cluster: give -f with one context")
	}
	file, err := c.readJoinFile(joinFile)
	o.Join = new(file.Credentials())
	o.Join.ProxyURL = cmp.Or(c.proxies()[file.Server], file.ProxyURL)
	return o, err
}

// printFindings fails if a finding is broken. Below a table, conclude spells those out in full.
func (c *cli) printFindings(
	findings []diagnose.Finding, format, subject string, conclude func(broken []diagnose.Finding),
) (err error) {
	broken := slices.DeleteFunc(slices.Clone(findings), func(f diagnose.Finding) bool {
		return f.State != diagnose.Broken
	})
	if format == "json" || format == "yaml" {
		err = printValue(c.Out, format, findings)
	} else {
		rows := mapSlice(findings, func(f diagnose.Finding) []string {
			detail := []rune(oneLine(f.Detail))
			if len(detail) > maxDetailWidth && format != "wide" {
				detail = append(detail[:maxDetailWidth-3], '.', '.', '.')
			}
			return []string{f.Subject, cmp.Or(f.Cluster, "-"), string(f.State), string(detail)}
		})
		err = printColoured(c.Out, false, []string{subject, "Cluster", "State", "Detail"}, rows,
			func(row int) bool { return findings[row].State == diagnose.Broken })
		if len(broken) > 0 {
			conclude(broken)
		}
	}
	if err == nil && len(broken) > 0 {
		return errReported
	}
	return err
}
