package main

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/leader"
	"atoll.dev/atoll/internal/names"
)

func leaderCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "leader",
		Short: "Monitor the members and aggregate their exports",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.runElected(cmd.Context(), names.LeaderElection, manager.Options{},
				func(mgr manager.Manager) error { return leader.Setup(mgr, o.namespace, o.retryPeriod()) })
		},
	}
	o.addElectedFlags(cmd, v1alpha1.DefaultLeaderNamespace)
	return cmd
}
