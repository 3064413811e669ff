package main

import (
	"errors"

	"github.com/hashicorp/consul/api"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/consul"
	"atoll.dev/atoll/internal/consul/remote"
	"atoll.dev/atoll/internal/names"
)

type consulOptions struct {
	options
	sync    consul.Options
	dryRun  bool
	purge   bool
	setName string
}

func consulCommand() *cobra.Command {
	var o consulOptions
	cmd := &cobra.Command{
		Use:   "consul-sync",
		Short: "Keep a Consul catalog equal to the set's exported Services",
		Long: "Keep a Consul catalog equal to the set's exported Services. " +
			"It runs beside the leader, and finds Consul by\n" +
			"the variables of Consul's own CLI: CONSUL_HTTP_ADDR, CONSUL_HTTP_TOKEN_FILE, CONSUL_CACERT and so on.",
		Args: cobra.NoArgs,
		RunE: o.runConsul,
	}
	o.addElectedFlags(cmd, v1alpha1.DefaultLeaderNamespace)
	cmd.Flags().StringSliceVar(&o.sync.Allow, "allow-namespaces", nil,
		"sync only the Services of these Namespaces; empty or * is all")
	cmd.Flags().StringSliceVar(&o.sync.Deny, "deny-namespaces", nil,
		"sync no Service of these Namespaces, even if they are allowed")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "print the plan, change nothing, and end")
	cmd.Flags().BoolVar(&o.purge, "purge", false,
		"remove all of this set's entries from the catalog, and end; stop the sync first")
	cmd.Flags().StringVar(&o.setName, "clusterset", "", "with --purge, the set's name; the leader is then not needed")
	return cmd
}

func (o *consulOptions) runConsul(cmd *cobra.Command, _ []string) (err error) {
	if o.setName != "" && !o.purge {
		return errors.New("--clusterset goes only with --purge: a sync takes the name from the leader")
	}
	if err := names.CleanNamespaces(o.sync.Allow, o.sync.Deny); err != nil {
		return err
	}
	o.sync.Consul, err = remote.New(api.DefaultConfig())
	if err != nil {
		return err
	}
	o.sync.Namespace = o.namespace

	switch {
	case o.setName != "":
		return consul.Purge(cmd.Context(), o.sync.Consul, o.setName, o.dryRun, cmd.OutOrStdout())
	case o.purge || o.dryRun:
		return o.runOnce(cmd)
	}
	return o.runElected(cmd.Context(), names.ConsulElection, manager.Options{}, func(mgr manager.Manager) error {
		return consul.Setup(mgr, o.sync)
	})
}

// runOnce reads the leader without a manager, and then prints the plan or purges the catalog.
func (o *consulOptions) runOnce(cmd *cobra.Command) error {
	restConfig, err := o.loadConfig()
	if err != nil {
		return err
	}
	if !o.purge {
		return consul.DryRun(cmd.Context(), restConfig, o.sync, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	setName, err := consul.SetName(cmd.Context(), restConfig, o.namespace)
	if err != nil {
		return err
	}
	return consul.Purge(cmd.Context(), o.sync.Consul, setName, o.dryRun, cmd.OutOrStdout())
}
