package ctl

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/sandbox"
)

func (c *cli) sandbox() *cobra.Command {
	var o sandbox.Options
	cmd := group("sandbox", "Run a whole set on this machine, on loopback", c.sandboxUp(&o),
		sandboxControl(&o, sandbox.Stop, "Stop a process of a running sandbox, such as leader-apiserver"),
		sandboxControl(&o, sandbox.Start, "Start a process that was stopped or killed"))
	cmd.PersistentFlags().StringVar(&o.Dir, "dir", ".sandbox", "the directory of the kubeconfigs and logs")
	return cmd
}

func (c *cli) sandboxUp(o *sandbox.Options) *cobra.Command {
	cmd := &cobra.Command{Use: "up", Short: "Start a leader and its members, and run until interrupted", Args: cobra.NoArgs}
	cmd.Flags().StringSliceVar(&o.Members, "members", []string{"east", "west"}, "the members' cluster IDs")
	cmd.Flags().BoolVar(&o.Empty, "empty", false, "give the members no Nodes and no sample Services")
	cmd.Flags().BoolVar(&o.Registry, "registry", false, "give each member two replicas of the leased registry")
	cmd.Flags().BoolVar(&o.Consul, "consul", false, "run a Consul, and the catalog sync beside the leader")
	settings := settingsFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.Settings = settings()
		for i, name := range o.Members {
			o.Members[i] = strings.TrimSpace(name)
		}
		fmt.Fprintf(c.Out, "Starting a leader and its members: %s...\n", strings.Join(o.Members, ", "))
		s, err := sandbox.Up(cmd.Context(), *o)
		if cmd.Context().Err() != nil && err != nil {
			return nil // Interrupted, and nothing is left.
		} else if err != nil {
			return err
		}
		defer s.Down()

		var kubeconfigs []string
		for _, cluster := range s.Clusters {
			kubeconfigs = append(kubeconfigs, cluster.Kubeconfig)
		}
		fmt.Fprintf(c.Out, "In another shell:\n  export KUBECONFIG=%q\n  atollctl status --context leader\n  kubectl get atoll -A --context %s\nCtrl-C stops it all.\nsandbox ready\n",
			strings.Join(kubeconfigs, string(os.PathListSeparator)), s.Clusters[len(s.Clusters)-1].Name)
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}

func sandboxControl(o *sandbox.Options, verb sandbox.Verb, short string) *cobra.Command {
	return &cobra.Command{
		Use: string(verb) + " PROCESS", Short: short, Args: takes("a process such as east-controller"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return sandbox.Control(cmd.Context(), o.Dir, verb, args[0])
		},
	}
}
