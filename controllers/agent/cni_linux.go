package agent

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/datapath/echo"
)

// cniInterval is the time between two looks at what the CNI does.
const cniInterval = 3 * time.Second

// watchCNI keeps a.obstacle up to date, also before the cluster has joined: `atollctl join` asks for it.
func (a *agent) watchCNI(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(context.Context) {
		if o := a.applied.Load(); o != nil {
			found := a.findObstacle(o.Node)
			if !ptr.Equal(a.obstacle.Swap(found), found) {
				a.tellNews()
			}
		}
	}, cniInterval)
	return nil
}

// findObstacle returns what keeps a tunnel from working on a Node, "" if nothing does, or nil if it cannot tell.
func (a *agent) findObstacle(node *corev1.Node) *string {
	for _, address := range a.ownPods(node) {
		if network.Misplaced(node, address) {
			return new(network.MisplacedPod("a Pod of Atoll's", address, node.Name))
		}
		pod, _ := netip.ParseAddr(address) // An API server has validated it.
		switch way, err := echo.FindWay(pod); {
		case err != nil:
			log.Log.V(1).Info("Cannot probe a Pod", "address", address, "cause", err.Error())
		case way == echo.Bypassed:
			return new(network.BypassedRouting(node.Name))
		case way == echo.Routed:
			return new("")
		}
	}
	return nil
}

// ownPods returns the addresses of the controllers and the proxies on a Node. No user's Pod is probed.
func (a *agent) ownPods(node *corev1.Node) (addresses []string) {
	for _, service := range []string{names.Webhook, names.Proxy} {
		for _, slice := range a.openings.origins.Slices(a.key(service)) {
			for _, e := range slice.Endpoints {
				if ptr.Deref(e.NodeName, "") == node.Name && !network.IsNodeAddress(node, e.Addresses[0]) {
					addresses = append(addresses, e.Addresses[0])
				}
			}
		}
	}
	return addresses
}
