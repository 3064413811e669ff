// Command flannel runs flannel on one of the lab's nodes, as its stock manifest sets it up: the VXLAN backend, subnets
// from the Nodes, and its own iptables rules for masquerading and forwarding. All of that is flannel's code. Only this
// main function is not, since flanneld's also links the SDK of a cloud.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"sync"

	"github.com/flannel-io/flannel/pkg/backend"
	_ "github.com/flannel-io/flannel/pkg/backend/vxlan"
	"github.com/flannel-io/flannel/pkg/ip"
	"github.com/flannel-io/flannel/pkg/ipmatch"
	"github.com/flannel-io/flannel/pkg/lease"
	"github.com/flannel-io/flannel/pkg/subnet"
	"github.com/flannel-io/flannel/pkg/subnet/kube"
	"github.com/flannel-io/flannel/pkg/trafficmngr/iptables"
)

// These are flanneld's defaults.
const (
	annotationPrefix = "flannel.alpha.coreos.com"
	subnetFile       = "/run/flannel/subnet.env"
	resyncSeconds    = 5
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the file that leads to the API server")
	netConf := flag.String("net-conf", "", "flannel's net-conf.json")
	flag.Parse()
	if err := run(context.Background(), *kubeconfig, *netConf); err != nil {
		log.Fatal(err)
	}
}

// run serves the Node that NODE_NAME names, until the process is killed.
func run(ctx context.Context, kubeconfig, netConf string) error {
	subnets, err := kube.NewSubnetManager(ctx, "", kubeconfig, annotationPrefix, netConf, true)
	if err != nil {
		return fmt.Errorf("watching the Nodes: %w", err)
	}
	config, err := subnets.GetNetworkConfig(ctx)
	if err != nil {
		return fmt.Errorf("reading %s: %w", netConf, err)
	}
	network, err := register(ctx, subnets, config)
	if err != nil {
		return fmt.Errorf("making the VXLAN devices: %w", err)
	}
	own := network.Lease()
	if err := keepRules(ctx, config, own); err != nil {
		return fmt.Errorf("writing the iptables rules: %w", err)
	}
	const masquerades = true
	err = subnets.HandleSubnetFile(subnetFile, config, masquerades, own.Subnet, own.IPv6Subnet, network.MTU())
	if err != nil {
		return fmt.Errorf("writing %s: %w", subnetFile, err)
	}
	if err := subnets.CompleteLease(ctx, own, new(sync.WaitGroup)); err != nil {
		return fmt.Errorf("marking the Node's network as up: %w", err)
	}
	network.Run(ctx)
	return nil
}

func register(ctx context.Context, subnets subnet.Manager, config *subnet.Config) (backend.Network, error) {
	families, err := ipmatch.GetIPFamily(config.EnableIPv4, config.EnableIPv6)
	if err != nil {
		return nil, err
	}
	uplink, err := ipmatch.LookupExtIface("", "", "", families, ipmatch.PublicIPOpts{})
	if err != nil {
		return nil, err
	}
	vxlan, err := backend.NewManager(ctx, subnets, uplink).GetBackend(config.BackendType)
	if err != nil {
		return nil, err
	}
	return vxlan.RegisterNetwork(ctx, new(sync.WaitGroup), config)
}

func keepRules(ctx context.Context, config *subnet.Config, own *lease.Lease) error {
	var rules iptables.IPTablesManager
	if err := rules.Init(ctx); err != nil {
		return err
	}
	rules.SetupAndEnsureForwardRules(ctx, config.Network, config.IPv6Network, resyncSeconds)
	// A node's /run is empty at each boot, so there are no earlier networks.
	var none ip.IP4Net
	none6 := ip.IP6Net{IP: ip.FromIP6(net.IPv6zero)}
	return rules.SetupAndEnsureMasqRules(ctx,
		config.Network, none, none, config.IPv6Network, none6, none6, own, resyncSeconds, false)
}
