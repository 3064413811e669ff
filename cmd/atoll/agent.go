package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/agent"
)

type agentOptions struct {
	options
	agent agent.Options
}

func agentCommand() *cobra.Command {
	var o agentOptions
	cmd := &cobra.Command{
		Use:     "agent --node-name NAME",
		Short:   "Connect this Node's Pods to those of other members",
		Args:    cobra.NoArgs,
		PreRunE: o.awaitMCS,
		RunE:    o.runAgent,
	}
	o.addFlags(cmd, v1alpha1.DefaultMemberNamespace)
	cmd.Flags().StringVar(&o.agent.Node, "node-name", "", "the Node on which the agent runs")
	cmd.Flags().StringVar(&o.agent.DaemonSet, "daemonset", "",
		"the DaemonSet that runs the agent; when it is deleted, the agent cleans up as it ends")
	cmd.PersistentFlags().StringVar(&o.agent.StateDir, "state-dir", "/var/lib/atoll",
		"where the Node's WireGuard key is kept")
	cobra.CheckErr(cmd.MarkFlagRequired("node-name"))

	cmd.AddCommand(&cobra.Command{
		Use:   "cleanup",
		Short: "Remove Atoll's devices, routes, rules, nftables table and key from this Node",
		Args:  cobra.NoArgs,
		RunE:  o.runCleanup,
	})
	return cmd
}

func (o *agentOptions) runAgent(cmd *cobra.Command, _ []string) error {
	restConfig, err := o.loadConfig()
	if err != nil {
		return err
	}
	keepHeapSmall()
	o.agent.Namespace = o.namespace
	return agent.Run(cmd.Context(), restConfig, o.managerOptions(manager.Options{}), o.agent)
}

func (o *agentOptions) runCleanup(cmd *cobra.Command, _ []string) error {
	changes, err := agent.Cleanup(o.agent.StateDir)
	for _, change := range changes {
		fmt.Fprintln(cmd.OutOrStdout(), "done:", change)
	}
	return err
}
