package ctl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	"atoll.dev/atoll/internal/ctl/diagnose"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
)

func (c *cli) traceService() *cobra.Command {
	cmd := &cobra.Command{Use: "service NAME", Short: "Follow a Service hop by hop, and name the first that is broken; exit 1 if one is", Args: takes("the Service's name")}
	contexts := cmd.Flags().StringSlice("contexts", nil, "the contexts of its exporters, the leader and its importers; the default is the current one")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		clients, err := c.clients(*contexts)
		if err != nil {
			return err
		}
		// Without a current context there is still -n.
		namespace, _, _ := c.flags.ToRawKubeConfigLoader().Namespace()
		key := types.NamespacedName{Namespace: cmp.Or(*c.flags.Namespace, namespace, "default"), Name: strings.TrimSpace(args[0])}
		if err := errors.Join(names.ValidateLabel("Namespace", key.Namespace), names.ValidateLabel("name", key.Name)); err != nil {
			return err
		}
		findings, err := diagnose.Trace(cmd.Context(), clients, key)
		if err != nil {
			return err
		}
		return c.printFindings(findings, *format, "Hop", func(broken []diagnose.Finding) {
			fmt.Fprintf(c.Out, "\nThe first broken hop is %s in %s: %s\n", bad(broken[0].Subject), broken[0].Cluster, oneLine(broken[0].Detail))
		})
	}
	return cmd
}

func (c *cli) check() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Check a cluster before or after an install; exit 1 if something is broken", Args: cobra.NoArgs}
	contexts := cmd.Flags().StringSlice("contexts", nil, "several contexts, whose CIDRs and versions are then compared; the default is the current one")
	path := cmd.Flags().StringP("filename", "f", "", "the cluster's join file, to try the way to the leader before joining")
	role := cmd.Flags().String("role", string(manifests.Member), "what a cluster without Atoll is meant to be: leader or member")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		o := diagnose.CheckOptions{Role: manifests.Role(strings.ToLower(*role)), Namespace: *c.flags.Namespace, Versions: map[string]discovery.ServerVersionInterface{}}
		if o.Role != manifests.Leader && o.Role != manifests.Member {
			return errors.New("--role takes leader or member")
		}
		if o.Clients, err = c.clients(*contexts); err != nil {
			return err
		}
		for name := range o.Clients {
			config, err := c.in(name).config()
			if err == nil {
				o.Versions[name], err = discovery.NewDiscoveryClientForConfig(config)
			}
			if err != nil {
				return err
			}
		}
		if *path != "" && len(o.Clients) > 1 {
			return errors.New("a join file is for one cluster: give -f with one context")
		} else if *path != "" {
			file, err := c.readJoinFile(*path)
			if err != nil {
				return err
			}
			o.Join = &join.Credentials{
				ClusterSet: file.ClusterSet, ClusterID: file.ClusterID, Server: file.Server, Namespace: file.Namespace, Token: file.Token, CA: file.CA, Proxy: c.proxies()[file.Server],
			}
		}
		return c.printFindings(diagnose.Check(cmd.Context(), o), *format, "Check", func(broken []diagnose.Finding) {
			for _, f := range broken {
				fmt.Fprintf(c.Out, "\n%s in %s: %s\n", bad(f.Subject), f.Cluster, oneLine(f.Detail))
			}
		})
	}
	return cmd
}

// printFindings cuts long details short, and leaves it to conclude to spell out those that are broken.
func (c *cli) printFindings(findings []diagnose.Finding, format, subject string, conclude func(broken []diagnose.Finding)) (err error) {
	broken := slices.DeleteFunc(slices.Clone(findings), func(f diagnose.Finding) bool { return f.State != diagnose.Broken })
	if format == "json" || format == "yaml" {
		err = printValue(c.Out, format, findings)
	} else {
		const width = 90
		var rows [][]string
		for _, f := range findings {
			detail := []rune(oneLine(f.Detail))
			if len(detail) > width && format != "wide" {
				detail = append(detail[:width-3], '.', '.', '.')
			}
			rows = append(rows, []string{f.Subject, cmp.Or(f.Cluster, "-"), string(f.State), string(detail)})
		}
		err = printColoured(c.Out, false, []string{subject, "Cluster", "State", "Detail"}, rows, func(row int) bool { return findings[row].State == diagnose.Broken })
		if len(broken) > 0 {
			conclude(broken)
		}
	}
	if err == nil && len(broken) > 0 {
		return errReported
	}
	return err
}
