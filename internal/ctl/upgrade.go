package ctl

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/admin"
)

func (c *cli) upgrade() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade --image IMAGE",
		Short: "Move every installed part to this release: show the difference, apply it, and wait for the rollout",
		Args:  cobra.NoArgs,
	}
	image := cmd.Flags().String("image", "", "this release's image; it is needed unless no part has a Deployment")
	contexts := cmd.Flags().StringSlice("contexts", nil,
		"several contexts, of which the leader's goes first; the default is the current one")
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the difference")
	wait := cmd.Flags().Bool("wait", true, "wait for each part's rollout before the next")
	timeout := cmd.Flags().Duration("timeout", 10*time.Minute, "how long to wait for one part")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *c.flags.Context != "" && len(*contexts) > 0 {
			return errors.New("give --context or --contexts, not both")
		}
		clusters, err := c.clients(*contexts)
		if err != nil {
			return err
		}
		a := admin.Admin{Namespace: *c.flags.Namespace, Out: c.Out, DryRun: *dryRun}
		if *wait {
			a.Wait = *timeout
		}
		return a.Upgrade(cmd.Context(), clusters, *image)
	}
	return cmd
}
