package diagnose

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// The hops of the Tunnel path: from a Node to the gateway, through the tunnel, and from the peer's gateway to a Node.

// The reasons that belong to the last two.
var (
	ofTunnel    = []routing.Reason{routing.NoGateway, routing.TunnelPending, routing.TunnelDown, routing.NoRoute}
	ofPeerNodes = []routing.Reason{routing.NodeUnreached, routing.NotOpen, routing.Misrouted}
)

func isOfTheNetwork(l routing.LeftOut) bool {
	others := []routing.Reason{routing.NoLocalGateway, routing.NoPath}
	return slices.Contains(slices.Concat(others, ofTunnel, ofPeerNodes, ofProxies), l.Reason)
}

// leftOut returns what the member leaves out of the Service, or doubts, for some reasons.
func (m *member) leftOut(wanted func(routing.Reason) bool) (all routing.Tally) {
	for _, from := range kube.OrNew(m.imported).Clusters {
		all.Add(from.LeftOut...)
	}
	return slices.DeleteFunc(all, func(l routing.LeftOut) bool { return !wanted(l.Reason) })
}

func brokenBy(faults routing.Tally) Finding {
	var details []string
	for _, l := range faults {
		details = append(details, string(l.Reason)+", "+status.Describe(l))
	}
	return broken("%s", problem.Few(details, "; "))
}

var noAgents = notVisible("no agent runs here, so the way to peers is the network's own: `atollctl verify` tries it")

// nodes checks the way between a member's own Nodes and its gateway.
func (c *cluster) nodes(ctx context.Context) Finding {
	if c.member != nil && !c.member.Offers(v1alpha1.PathTunnel) {
		return notNeeded
	}
	if c.member == nil {
		return notVisible("the cluster has not joined")
	}
	if !c.member.HasAgents() {
		return noAgents
	}
	gateway, err := kube.Get[v1alpha1.ClusterGateway](ctx, c,
		client.ObjectKey{Namespace: c.member.Namespace, Name: v1alpha1.ActiveGatewayName})
	if err := cmp.Or(err, firstBad(kube.OrNew(gateway).Status.Conditions, v1alpha1.ConditionNodesReached)); err != nil {
		return failed(err)
	}
	if gateway == nil || meta.IsStatusConditionFalse(c.member.Status.Conditions, v1alpha1.ConditionGatewayReachable) {
		return notVisible("there is no gateway to probe them")
	}
	return fine("the gateway %s has lost no ready Node", gateway.Spec.NodeName)
}

func (t *trace) nodes(ctx context.Context, m *member) Finding { return m.nodes(ctx) }

func (t *trace) gateway(_ context.Context, m *member) Finding {
	if !m.member.HasAgents() {
		return noAgents
	}
	if err := firstBad(m.member.Status.Conditions,
		v1alpha1.ConditionGatewayReachable,
		v1alpha1.ConditionGatewayReady,
	); err != nil {
		return failed(err)
	}
	return fine("it is ready")
}

func (t *trace) peerNodes(_ context.Context, m *member) Finding {
	if m.imported == nil {
		return nothingImported
	}
	if faults := m.leftOut(func(r routing.Reason) bool { return slices.Contains(ofPeerNodes, r) }); len(faults) > 0 {
		return brokenBy(faults)
	}
	return fine("no peer withholds an endpoint")
}

// tunnels returns the worst of those to the Service's clusters.
func (t *trace) tunnels(_ context.Context, m *member) Finding {
	if m.imported == nil {
		return nothingImported
	}
	var each []Finding
	for _, id := range m.remoteSources() {
		if m.mayTunnelTo(id) {
			each = append(each, m.tunnel(id))
		}
	}
	all := worst(each, fine("no endpoint is behind one"))
	if len(m.remoteSources()) == 0 {
		all = allLocal
	}
	// The ClusterInfoImport says more of a tunnel that is down.
	faults := m.leftOut(func(r routing.Reason) bool { return slices.Contains(ofTunnel, r) })
	if len(faults) > 0 && all.State != Broken {
		return brokenBy(faults)
	}
	return all
}

func (m *member) tunnel(id string) Finding {
	peer := m.peers[id]
	switch {
	case m.peersErr != nil:
		return failed(m.peersErr)
	case peer == nil && m.member.Spec.Network != "":
		return notVisible("%s has published no gateway, so its network is not known", id)
	case peer == nil:
		return broken("%s has published no gateway: label a Node %s=true there, and see `atollctl status`",
			id, v1alpha1.GatewayCandidate)
	case m.member.SharesNetwork(&peer.Spec.ClusterInfo):
		return fine("%s is on the same network", id)
	}
	if err := cmp.Or(
		firstBad(m.member.Status.Conditions, v1alpha1.ConditionGatewayReachable, v1alpha1.ConditionGatewayReady),
		firstBad(peer.Status.Conditions, v1alpha1.ConditionTunnelReady),
	); err != nil {
		return failed(err)
	}
	if !peer.TunnelUp() {
		return notVisible("no agent probes the way to %s: `atollctl verify` tries it", id)
	}
	return fine("up to %s", id)
}
