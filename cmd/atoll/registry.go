package main

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/controllers/registry"
)

type registryOptions struct {
	options
	address string
	certDir string
	limits  registry.Limits
}

func registryCommand() *cobra.Command {
	var o registryOptions
	cmd := &cobra.Command{
		Use:   "registry --cert-dir DIR",
		Short: "Serve the leased registry",
		Args:  cobra.NoArgs,
		RunE:  o.runRegistry,
	}
	o.addFlags(cmd, "")
	cmd.Flags().StringVar(&o.address, "bind-address", "127.0.0.1:8443", "address at which the registry listens")
	cmd.Flags().StringVar(&o.certDir, "cert-dir", "",
		"directory of tls.crt and tls.key, which are read again when they change")
	cmd.Flags().IntVar(&o.limits.Rate, "max-rate", 2000, "the most calls a second by one user")
	cmd.Flags().IntVar(&o.limits.Records, "max-records", 10_000, "the most records in one Namespace")
	cmd.Flags().IntVar(&o.limits.Watches, "max-watches", 1000, "the most watches at once")
	cobra.CheckErr(cmd.MarkFlagRequired("cert-dir"))
	return cmd
}

func (o *registryOptions) runRegistry(cmd *cobra.Command, _ []string) error {
	restConfig, err := o.loadConfig()
	if err != nil {
		return err
	}
	role := manager.Options{Cache: registry.CacheOptions()}
	return o.run(cmd.Context(), restConfig, role, func(mgr manager.Manager) error {
		return registry.Setup(mgr, o.address, o.certDir, o.limits)
	})
}
