package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/proxy"
	"atoll.dev/atoll/controllers/proxy/dataplane"
	"atoll.dev/atoll/internal/export"
)

type proxyOptions struct {
	options
	address, podUID string
	podIPs          []string
	limits          dataplane.Limits
	drainTimeout    time.Duration
}

func proxyCommand() *cobra.Command {
	var o proxyOptions
	o.skipsHTTPSProxy = true // That is for the way to peers.
	cmd := &cobra.Command{
		Use:     "proxy --replica-name NAME --pod-ips IP",
		Short:   "Carry this cluster's connections to and from other members, on any network",
		Args:    cobra.NoArgs,
		PreRunE: o.awaitMCS,
		RunE:    o.runProxy,
	}
	o.addFlags(cmd, v1alpha1.DefaultMemberNamespace)
	flags, limits := cmd.Flags(), dataplane.DefaultLimits
	flags.StringVar(&o.replica, "replica-name", "", "the name of this replica's Pod")
	flags.StringVar(&o.podUID, "pod-uid", "", "the UID of that Pod, with which the replica's Lease is then deleted")
	flags.StringSliceVar(&o.podIPs, "pod-ips", nil, "the addresses at which this cluster reaches the replica")
	flags.StringVar(&o.address, "bind-address", fmt.Sprint("127.0.0.1:", v1alpha1.DefaultProxyPort),
		"address at which it takes links; the listeners of imported Services have the same IP")
	flags.IntVar(&o.limits.Connections, "max-connections", limits.Connections,
		"the most TCP connections and UDP flows at once; one peer may have three quarters")
	flags.IntVar(&o.limits.UDPFlows, "max-udp-flows", limits.UDPFlows, "the most UDP flows at once")
	flags.IntVar(&o.limits.Stalled, "max-stalled", limits.Stalled,
		"the most connections whose reader may keep the proxy waiting for over a second")
	flags.IntVar(&o.limits.Handshakes, "max-handshakes", limits.Handshakes, "the most incoming handshakes at once")
	flags.IntVar(&o.limits.Links, "max-links", limits.Links, "the most incoming links of one member")
	flags.DurationVar(&o.limits.TCPIdle, "tcp-idle-timeout", limits.TCPIdle,
		"how long a TCP connection may carry nothing")
	flags.DurationVar(&o.limits.UDPIdle, "udp-idle-timeout", limits.UDPIdle, "how long a UDP flow may carry nothing")
	flags.DurationVar(&o.drainTimeout, "drain-timeout", 55*time.Second,
		"how long it may take to stop; keep this below the Pod's grace period")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("replica-name"), cmd.MarkFlagRequired("pod-ips")))
	return cmd
}

func (o *proxyOptions) parse() (replica proxy.Options, err error) {
	replica = proxy.Options{Namespace: o.namespace, Name: o.replica, PodUID: types.UID(o.podUID), Limits: o.limits}
	replica.Address, err = netip.ParseAddrPort(strings.TrimSpace(o.address))
	if err != nil {
		return replica, errors.New("--bind-address takes an IP address and a port, such as [::]:4873")
	}
	for _, text := range o.podIPs {
		if text = strings.TrimSpace(text); !export.Routable(text) {
			return replica, fmt.Errorf("--pod-ips has %.64q, which is not an address that a Pod can have", text)
		}
		replica.IPs = append(replica.IPs, netip.MustParseAddr(text))
	}
	if len(replica.IPs) == 0 {
		return replica, errors.New("--pod-ips needs an address")
	}
	l := o.limits
	if min(l.Connections, l.UDPFlows, l.Stalled, l.Handshakes, l.Links) < 1 || min(l.TCPIdle, l.UDPIdle) <= 0 {
		return replica, errors.New("each --max flag and each idle timeout must be more than zero")
	}
	return replica, nil
}

func (o *proxyOptions) runProxy(cmd *cobra.Command, _ []string) error {
	options, err := o.parse()
	if err != nil {
		return err
	}
	restConfig, err := o.loadConfig()
	if err != nil {
		return err
	}

	// The manager outlives the signal, since a replica that drains needs its caches.
	running, stopManager := context.WithCancel(context.WithoutCancel(cmd.Context()))
	defer stopManager()
	role := manager.Options{Cache: proxy.CacheOptions(o.namespace)}
	return o.run(running, restConfig, role, func(mgr manager.Manager) error {
		replica, err := proxy.Setup(mgr, options)
		if err != nil {
			return err
		}
		context.AfterFunc(cmd.Context(), func() {
			defer stopManager()
			if err := replica.Stop(running, o.drainTimeout); err != nil {
				log.Log.Error(err, "Cannot delete this replica's Lease")
			}
		})
		return nil
	})
}
