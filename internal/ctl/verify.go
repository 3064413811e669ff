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

var errChecksFailed = errors.New("some checks failed: if all did, see the paths in `atollctl status`; " +
	"if only DNS, run `atollctl deploy dns`; " +
	"if only Bulk, lower --tunnel-mtu or, on another path, the MTU of the CNI")

func (c *cli) verify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify --contexts A,B",
		Short: "Start Pods in some members and check that they reach each other; exit 1 if not",
		Args:  cobra.NoArgs,
	}
	contexts := cmd.Flags().StringSlice("contexts", nil, "the members' contexts, two or more")
	image := cmd.Flags().String("image", "", "Atoll's image; the default is that of each member's controller")
	podNamespace := cmd.Flags().String("pod-namespace", "", "where the Pods run; the default is a new Namespace")
	timeout := cmd.Flags().Duration("timeout", 3*time.Minute, "how long to wait for Pods and Services")
	format := outputFlag(cmd, "json", "yaml")
	requireFlags(cmd, "contexts")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		clients, err := c.clients(*contexts)
		if err != nil {
			return err
		}
		if len(clients) < 2 {
			return errors.New("--contexts takes two or more members, such as east,west")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		checks, err := verify.Run(ctx, verify.Options{
			Clients:      clients,
			Namespace:    c.namespace(manifests.Member),
			Image:        *image,
			PodNamespace: *podNamespace,
			Out:          c.ErrOut,
		})
		// The checks that were made before an error are worth seeing too.
		if len(checks) > 0 {
			err = errors.Join(err, c.printChecks(checks, *format))
		}
		if err == nil && slices.ContainsFunc(checks, func(check verify.Check) bool { return check.Failure != "" }) {
			return errChecksFailed
		}
		return err
	}
	return cmd
}

func (c *cli) printChecks(checks []verify.Check, format string) error {
	if format != "" {
		return printValue(c.Out, format, checks)
	}
	headers := []string{"From", "Node", "To", "Path", "Check", "Target", "Result"}
	return printTable(c.Out, false, headers, mapSlice(checks, func(check verify.Check) []string {
		return []string{
			check.From,
			check.FromNode + when(check.FromGateway, " (gateway)"),
			check.To,
			string(check.Path),
			check.Kind,
			check.Target,
			cmp.Or(check.Failure, "ok"),
		}
	}))
}
