package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/agent"
	"atoll.dev/atoll/internal/ctl/verify/probe"
)

func agentCommand() *cobra.Command {
	var own agent.Options
	cmd := &cobra.Command{Use: "agent --node-name NAME", Short: "Connect this Node's Pods to those of other members", Args: cobra.NoArgs}
	o := addOptions(cmd, v1alpha1.DefaultMemberNamespace)
	cmd.Flags().StringVar(&own.Node, "node-name", "", "the Node on which the agent runs")
	cmd.Flags().StringVar(&own.DaemonSet, "daemonset", "", "the DaemonSet that runs the agent; when it is deleted, the agent cleans up as it ends")
	cmd.PersistentFlags().StringVar(&own.StateDir, "state-dir", "/var/lib/atoll", "where the Node's WireGuard key is kept")
	cobra.CheckErr(cmd.MarkFlagRequired("node-name"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var base manager.Options
		config, err := o.complete(&base)
		if err != nil {
			return err
		}
		own.Namespace = o.namespace
		return agent.Run(cmd.Context(), config, base, own)
	}

	cmd.AddCommand(&cobra.Command{
		Use: "cleanup", Short: "Remove Atoll's devices, routes, rules, nftables table and key from this Node", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			changes, err := agent.Cleanup(own.StateDir)
			for _, change := range changes {
				fmt.Fprintln(cmd.OutOrStdout(), "done:", change)
			}
			return err
		},
	})
	return cmd
}

func probeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "probe [TARGET...]", Short: "Be a Pod of `atollctl verify`: a server, or with targets a client", Hidden: true,
		RunE: func(cmd *cobra.Command, targets []string) error {
			if len(targets) == 0 {
				return probe.Serve(cmd.Context())
			}
			return probe.Report(cmd.Context(), targets)
		},
	}
}
