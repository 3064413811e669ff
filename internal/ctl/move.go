package ctl

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/names"
)

func (c *cli) move() *cobra.Command {
	move := admin.Move{Open: func(context string) (client.Client, error) { return c.in(context).client() }}
	cmd := &cobra.Command{
		Use:     "service NAME --from ID --to ID",
		Aliases: []string{"services", "svc"},
		Short:   "Shift a Service's traffic from one member to another, with no change to its clients",
		Args:    takes("the Service's name"),
	}
	cmd.Flags().StringVar(&move.From, "from", "", "the cluster that gives up traffic")
	cmd.Flags().StringVar(&move.To, "to", "", "the cluster that gets it")
	cmd.Flags().IntVar(&move.Percent, "percent", 100, "how much of the two clusters' traffic --to is to have, in all")
	cmd.Flags().BoolVar(&move.Convert, "convert", false,
		"replace the Service's selector by the annotation atoll.dev/pod-selector, so that its traffic can leave")
	cmd.Flags().StringSliceVar(&move.Contexts, "contexts", nil,
		"the contexts of the Service's exporters, if they are not named by their cluster IDs")
	requireFlags(cmd, "from", "to")
	run := func(ctx context.Context, a admin.Admin, args []string) (err error) {
		a.Namespace, err = c.workloadNamespace()
		if err != nil {
			return err
		}
		move.From, move.To = strings.ToLower(strings.TrimSpace(move.From)), strings.ToLower(strings.TrimSpace(move.To))
		switch err := errors.Join(names.ValidateClusterID(move.From), names.ValidateClusterID(move.To)); {
		case err != nil:
			return err
		case move.From == move.To:
			return errors.New("--from and --to name the same cluster")
		case move.Percent < 0 || move.Percent > 100:
			return errors.New("--percent takes a number from 0 to 100")
		}
		return a.MoveService(ctx, args[0], move)
	}
	return group("move", cmd.Short, c.changing(cmd, manifests.Member, run))
}
