package ctl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/verify"
)

func (c *cli) verify() *cobra.Command {
	var o verify.Options
	cmd := &cobra.Command{Use: "verify --contexts A,B", Short: "Start Pods in some members and check that they reach each other; exit 1 if not", Args: cobra.NoArgs}
	contexts := cmd.Flags().StringSlice("contexts", nil, "the members' contexts, two or more")
	cmd.Flags().StringVar(&o.Image, "image", "", "Atoll's image; the default is that of each member's controller")
	cmd.Flags().StringVar(&o.PodNamespace, "pod-namespace", "", "where the Pods run; the default is a new Namespace")
	timeout := cmd.Flags().Duration("timeout", 3*time.Minute, "how long to wait for Pods and Services")
	format := outputFlag(cmd, "json", "yaml")
	require(cmd, "contexts")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Clients, err = c.clients(*contexts); err != nil {
			return err
		}
		if len(o.Clients) < 2 {
			return errors.New("--contexts takes two or more members, such as east,west")
		}
		o.Namespace, o.Out = c.namespace(manifests.Member), c.ErrOut
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		checks, err := verify.Run(ctx, o)
		if len(checks) > 0 {
			err = errors.Join(err, c.printChecks(checks, *format))
		}
		if err == nil && slices.ContainsFunc(checks, func(check verify.Check) bool { return check.Failure != "" }) {
			return errors.New("some checks failed: if all did, see the tunnels in `atollctl status`; if only DNS, run `atollctl deploy dns`; if only Bulk, lower --tunnel-mtu")
		}
		return err
	}
	return cmd
}

func (c *cli) printChecks(checks []verify.Check, format string) error {
	if format != "" {
		return printValue(c.Out, format, checks)
	}
	var rows [][]string
	for _, check := range checks {
		rows = append(rows, []string{check.From, check.FromNode + when(check.FromGateway, " (gateway)"), check.To, check.Kind, check.Target, cmp.Or(check.Failure, "ok")})
	}
	return printTable(c.Out, false, []string{"From", "Node", "To", "Check", "Target", "Result"}, rows)
}
