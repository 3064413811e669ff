package ctl

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/sandbox"
)

type sandboxOptions struct {
	sandbox.Options
	paths []string
}

func sandboxCommand() *cobra.Command {
	var o sandboxOptions
	cmd := group("sandbox", "Run a whole set on this machine, on loopback",
		o.upCommand(),
		o.controlCommand(sandbox.Stop, "Stop a process of a running sandbox, such as leader-apiserver"),
		o.controlCommand(sandbox.Start, "Start a process that was stopped or killed"))
	cmd.PersistentFlags().StringVar(&o.Dir, "dir", ".sandbox", "the directory of the kubeconfigs and logs")
	return cmd
}

func (o *sandboxOptions) upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a leader and its members, and run until interrupted",
		Args:  cobra.NoArgs,
		RunE:  o.up,
	}
	cmd.Flags().StringSliceVar(&o.Members, "members", []string{"east", "west"}, "the members' cluster IDs")
	cmd.Flags().BoolVar(&o.Empty, "empty", false, "give the members no Nodes and no sample Services")
	cmd.Flags().BoolVar(&o.Registry, "registry", false, "give each member two replicas of the leased registry")
	cmd.Flags().BoolVar(&o.Consul, "consul", false, "run a Consul, and the catalog sync beside the leader")
	cmd.Flags().StringSliceVar(&o.paths, "paths", []string{"tunnel"},
		"the paths that the members offer; with proxy each runs two replicas of the proxy, which needs Linux")
	addSettingsFlags(cmd)
	return cmd
}

const sandboxReady = `In another shell:
  export KUBECONFIG=%q
  atollctl status --context leader
  kubectl get atoll -A --context %s
Ctrl-C stops it all.
sandbox ready
`

func (o *sandboxOptions) up(cmd *cobra.Command, _ []string) (err error) {
	o.Paths, err = parsePaths(o.paths)
	if err != nil {
		return err
	}
	o.Settings, o.FinishNamespaces = givenSettings(cmd), true
	o.Members = mapSlice(o.Members, strings.TrimSpace)
	fmt.Fprintf(cmd.OutOrStdout(), "Starting a leader and its members: %s...\n", strings.Join(o.Members, ", "))
	s, err := sandbox.Up(cmd.Context(), o.Options)
	if err != nil && cmd.Context().Err() != nil {
		return nil // Interrupted, and nothing is left.
	}
	if err != nil {
		return err
	}
	defer s.Down()

	kubeconfigs := mapSlice(s.Clusters, func(c *sandbox.Cluster) string { return c.Kubeconfig })
	fmt.Fprintf(cmd.OutOrStdout(), sandboxReady,
		strings.Join(kubeconfigs, string(os.PathListSeparator)), s.Clusters[len(s.Clusters)-1].Name)
	<-cmd.Context().Done()
	return nil
}

func (o *sandboxOptions) controlCommand(verb sandbox.Verb, short string) *cobra.Command {
	return &cobra.Command{
		Use:   string(verb) + " PROCESS",
		Short: short,
		Args:  takes("a process such as east-controller"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return sandbox.Control(cmd.Context(), o.Dir, verb, args[0])
		},
	}
}
