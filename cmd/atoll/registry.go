package main

import (
	"errors"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/controllers/registry"
	"atoll.dev/atoll/internal/kube"
)

func registryCommand() *cobra.Command {
	var limits registry.Limits
	cmd := &cobra.Command{Use: "registry --cert-dir DIR", Short: "Serve the leased registry", Args: cobra.NoArgs}
	o, flags := addOptions(cmd, ""), cmd.Flags()
	address := flags.String("bind-address", "127.0.0.1:8443", "address at which the registry listens")
	certDir := flags.String("cert-dir", "", "directory of tls.crt and tls.key, which are read again when they change")
	flags.IntVar(&limits.Rate, "max-rate", 2000, "the most calls a second by one user")
	flags.IntVar(&limits.Records, "max-records", 10_000, "the most records in one Namespace")
	flags.IntVar(&limits.Watches, "max-watches", 1000, "the most watches at once")
	cobra.CheckErr(cmd.MarkFlagRequired("cert-dir"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := manager.Options{Cache: cache.Options{NewInformer: kube.NewInformer, DefaultTransform: cache.TransformStripManagedFields()}}
		config, err := o.complete(&options)
		if err != nil {
			return err
		}
		mgr, err := manager.New(config, options)
		if err != nil {
			return err
		}
		if err := errors.Join(registry.Setup(mgr, *address, *certDir, limits), mgr.AddHealthzCheck("ping", healthz.Ping)); err != nil {
			return err
		}
		return mgr.Start(cmd.Context())
	}
	return cmd
}
