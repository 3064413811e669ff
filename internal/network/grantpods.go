package network

import (
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

var (
	everyAddress = AddressSet([]string{"0.0.0.0/0", "::/0"})
	// noPods are the unspecified, loopback, link-local and multicast addresses. A peer that
	// routed them into a tunnel would lose such things as its node-local DNS.
	noPods = AddressSet([]string{
		"0.0.0.0/32", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "::/127", "fe80::/10", "ff00::/8",
	})
)

func (h *holder) wantedPods() []string {
	if len(h.PodCIDRs) == 0 {
		return h.Held.PodCIDRs
	}
	return h.PodCIDRs
}

func (h *holder) allowedPods() *netipx.IPSet {
	if len(h.Allowed) == 0 {
		return everyAddress
	}
	return AddressSet(h.Allowed)
}

// keepPods grants the addresses that the member holds, asks for and is allowed.
func (h *holder) keepPods(earlier []*holder) {
	kept := Intersect(Intersect(h.heldPods, AddressSet(h.wantedPods())), h.allowedPods())
	for _, other := range earlier {
		if kept.Overlaps(other.pods) {
			kept = without(kept, other.pods)
		}
	}
	cidrs := cidrsOf(kept)
	h.pods = AddressSet(cidrs[:min(len(cidrs), v1alpha1.MaxCIDRs)])
}

// gainPods grants the rest of each CIDR that is free. One that is partly
// another's is likely a mistake, such as a short prefix, so none of its rest is granted.
func (h *holder) gainPods(others []*holder) *problem.Problem {
	var refusals []*problem.Problem
	granted, allowed := cidrsOf(h.pods), h.allowedPods()
	for _, cidr := range slices.Compact(slices.Sorted(slices.Values(h.wantedPods()))) {
		asked := without(AddressSet([]string{cidr}), h.pods)
		gain := Intersect(asked, allowed)
		if !gain.Equal(asked) {
			refusals = append(refusals, problem.New(v1alpha1.ReasonPodCIDRNotAllowed,
				"the Pod CIDR %s of %s is not within spec.allowedPodCIDRs of its MemberCluster: "+
					"widen that on the leader, or correct the member's spec.podCIDRs", cidr, h.ClusterID))
		}
		if len(gain.Ranges()) == 0 {
			continue
		}
		if refusal := h.obstacleToPods(cidr, gain, others); refusal != nil {
			refusals = append(refusals, refusal)
			continue
		}
		granted = append(granted, cidrsOf(gain)...)
	}

	if h.Whole && len(refusals) > 0 && len(h.pods.Ranges()) == 0 {
		return problem.Join(refusals...)
	}
	all := AddressSet(granted)
	if len(all.Prefixes()) > v1alpha1.MaxCIDRs {
		// No more can be stored.
		return problem.New(v1alpha1.ReasonTooManyCIDRs,
			"%s would hold more than %d separate Pod CIDRs, so it gets no new one: set fewer in its spec.podCIDRs",
			h.ClusterID, v1alpha1.MaxCIDRs)
	}
	h.pods = all
	return problem.Join(refusals...)
}

// obstacleToPods says why the member cannot gain some addresses of a CIDR, or returns nil.
func (h *holder) obstacleToPods(cidr string, gain *netipx.IPSet, others []*holder) *problem.Problem {
	const advice = "give it another Pod network, or correct its spec.podCIDRs"
	// Others are in the order of their exports' versions. The message must not change with that.
	var overlaps []*problem.Problem
	for _, other := range others {
		gatewayIP, _ := netip.ParseAddr(other.gateway.GatewayIP) // No set contains the zero address.
		switch {
		// What another is giving up is free only once that is stored, so that no two stored grants ever overlap.
		case gain.Overlaps(other.pods), gain.Overlaps(other.heldPods):
			overlaps = append(overlaps, problem.New(v1alpha1.ReasonPodCIDROverlap,
				"the Pod CIDR %s of %s overlaps one that %s holds: %s", cidr, h.ClusterID, other.ClusterID, advice))
		// Its Nodes are there, and peers would look for them in the tunnel.
		case gain.Contains(gatewayIP):
			overlaps = append(overlaps, problem.New(v1alpha1.ReasonPodCIDROverlap,
				"the Pod CIDR %s of %s contains the gateway of %s: %s", cidr, h.ClusterID, other.ClusterID, advice))
		}
	}
	if len(overlaps) > 0 {
		return slices.MinFunc(overlaps, byMessage)
	}
	if gain.Overlaps(noPods) {
		return problem.New(v1alpha1.ReasonPodCIDRNotAllowed,
			"the Pod CIDR %s of %s contains loopback, link-local or multicast addresses: %s", cidr, h.ClusterID, advice)
	}
	return nil
}

func byMessage(a, b *problem.Problem) int { return strings.Compare(a.Message, b.Message) }
