package main

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/kube"
)

func uninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "uninstall NAMESPACE RELEASE",
		Short:  "Be the hook of `helm uninstall` in a member: leave the set, and remove the imports",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			restConfig, err := config.GetConfig()
			if err != nil {
				return err
			}
			cluster, err := client.New(restConfig, client.Options{Scheme: kube.Scheme})
			if err != nil {
				return err
			}
			a := admin.Admin{Client: cluster, Namespace: args[0], Out: cmd.OutOrStdout()}
			return a.CleanUpRelease(cmd.Context(), args[1])
		},
	}
}
