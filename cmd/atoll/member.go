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
	"atoll.dev/atoll/controllers/member"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/webhooks"
)

type memberOptions struct {
	options
	webhookAddress string
	webhookHosts   []string
	tokenFile      string
}

func memberCommand() *cobra.Command {
	var o memberOptions
	cmd := &cobra.Command{
		Use:     "member",
		Short:   "Export this cluster to its set, and import the others",
		Args:    cobra.NoArgs,
		PreRunE: o.awaitMCS,
		RunE:    o.runMember,
	}
	o.addElectedFlags(cmd, v1alpha1.DefaultMemberNamespace)
	cmd.Flags().StringVar(&o.webhookAddress, "webhook-bind-address", "127.0.0.1:9443",
		"IP address and port at which the webhook listens")
	cmd.Flags().StringSliceVar(&o.webhookHosts, "webhook-hosts", []string{"localhost"},
		"DNS names, besides its Service's, by which the API server calls the webhook")
	cmd.Flags().StringVar(&o.tokenFile, "projected-token-file", "/var/run/secrets/atoll.dev/token",
		"the token to present to the leader, if the ClusterSet has spec.leader.projectedToken")
	return cmd
}

func (o *memberOptions) runMember(cmd *cobra.Command, _ []string) error {
	listen, err := netip.ParseAddrPort(o.webhookAddress)
	if err != nil {
		return errors.New("--webhook-bind-address takes an IP address and a port, such as 0.0.0.0:9443")
	}
	scratch, err := os.MkdirTemp("", "atoll-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	var certificate webhooks.Certificate
	role := manager.Options{
		Cache: member.CacheOptions(o.namespace),
		WebhookServer: webhook.NewServer(webhook.Options{
			Host:    listen.Addr().String(),
			Port:    int(listen.Port()),
			TLSOpts: []func(*tls.Config){certificate.Configure},
		}),
	}
	return o.runElected(cmd.Context(), names.MemberElection, role, func(mgr manager.Manager) error {
		return errors.Join(
			member.Setup(mgr, o.namespace, o.tokenFile),
			webhooks.SetupGateway(mgr, o.namespace),
			certificate.Setup(mgr, o.namespace, scratch, o.webhookHosts),
			mgr.AddReadyzCheck("webhook", certificate.Ready),
		)
	})
}
