package main

import (
	"crypto/tls"
	"errors"
	"net/netip"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/leader"
	"atoll.dev/atoll/controllers/member"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/webhooks"
)

func leaderCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "leader", Short: "Judge the members and aggregate their exports", Args: cobra.NoArgs}
	o := addElectedOptions(cmd, v1alpha1.DefaultLeaderNamespace)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		mgr, err := o.newManager(names.LeaderElection, manager.Options{})
		if err != nil {
			return err
		}
		if err := leader.Setup(mgr, o.namespace, o.renewal()); err != nil {
			return err
		}
		return mgr.Start(cmd.Context())
	}
	return cmd
}

func memberCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "member", Short: "Export this cluster to its set, and import the others", Args: cobra.NoArgs}
	o := addElectedOptions(cmd, v1alpha1.DefaultMemberNamespace)
	address := cmd.Flags().String("webhook-bind-address", "127.0.0.1:9443", "IP address and port at which the webhook listens")
	hosts := cmd.Flags().StringSlice("webhook-hosts", []string{"localhost"}, "DNS names, besides its Service's, by which the API server calls the webhook")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listen, err := netip.ParseAddrPort(*address)
		if err != nil {
			return errors.New("--webhook-bind-address takes an IP address and a port, such as 0.0.0.0:9443")
		}
		scratch, err := os.MkdirTemp("", "atoll-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)

		var certificate webhooks.Certificate
		mgr, err := o.newManager(names.MemberElection, manager.Options{
			Cache: member.CacheOptions(o.namespace),
			WebhookServer: webhook.NewServer(webhook.Options{
				Host: listen.Addr().String(), Port: int(listen.Port()), TLSOpts: []func(*tls.Config){certificate.Configure},
			}),
		})
		if err != nil {
			return err
		}
		if err := errors.Join(
			member.Setup(mgr, o.namespace),
			webhooks.SetupGateway(mgr, o.namespace),
			certificate.Setup(mgr, o.namespace, scratch, *hosts),
			mgr.AddReadyzCheck("webhook", certificate.Ready),
		); err != nil {
			return err
		}
		return mgr.Start(cmd.Context())
	}
	return cmd
}
