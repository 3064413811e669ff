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

func consulCommand() *cobra.Command {
	var own consul.Options
	cmd := &cobra.Command{
		Use: "consul-sync", Short: "Keep a Consul catalog equal to the set's exported Services", Args: cobra.NoArgs,
		Long: "Keep a Consul catalog equal to the set's exported Services. It runs beside the leader, and finds Consul by\n" +
			"the variables of Consul's own CLI: CONSUL_HTTP_ADDR, CONSUL_HTTP_TOKEN_FILE, CONSUL_CACERT and so on.",
	}
	o, flags := addElectedOptions(cmd, v1alpha1.DefaultLeaderNamespace), cmd.Flags()
	flags.StringSliceVar(&own.Allow, "allow-namespaces", nil, "sync only the Services of these Namespaces; empty or * is all")
	flags.StringSliceVar(&own.Deny, "deny-namespaces", nil, "sync no Service of these Namespaces, even if they are allowed")
	dryRun := flags.Bool("dry-run", false, "print the plan, change nothing, and end")
	purge := flags.Bool("purge", false, "remove all of this set's from the catalog, and end; stop the sync first")
	set := flags.String("clusterset", "", "with --purge, the set's name; the leader is then not needed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		if *set != "" && !*purge {
			return errors.New("--clusterset goes only with --purge: a sync takes the name from the leader")
		}
		if err := names.CleanNamespaces(own.Allow, own.Deny); err != nil {
			return err
		}
		own.Namespace = o.namespace
		if own.Consul, err = remote.New(api.DefaultConfig()); err != nil {
			return err
		}
		if !*purge && !*dryRun {
			mgr, err := o.newManager(names.ConsulElection, manager.Options{})
			if err != nil {
				return err
			}
			if err := consul.Setup(mgr, own); err != nil {
				return err
			}
			return mgr.Start(ctx)
		}

		if *set == "" {
			config, err := o.complete(&manager.Options{})
			if err != nil {
				return err
			}
			if !*purge {
				return consul.DryRun(ctx, config, own, out, cmd.ErrOrStderr())
			}
			if *set, err = consul.SetName(ctx, config, o.namespace); err != nil {
				return err
			}
		}
		return consul.Purge(ctx, own.Consul, *set, *dryRun, out)
	}
	return cmd
}
