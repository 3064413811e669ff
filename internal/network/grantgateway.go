package network

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/netip"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Endpoint returns where peers reach a gateway. It is invalid if the gateway has no address.
func Endpoint(gateway v1alpha1.Gateway, defaultPort int32) netip.AddrPort {
	ip, _ := netip.ParseAddr(gateway.GatewayIP) // An API server has validated it.
	return netip.AddrPortFrom(ip.Unmap(), uint16(cmp.Or(gateway.Port, defaultPort)))
}

func sameEndpoint(a, b v1alpha1.Gateway, defaultPort int32) bool {
	return a.GatewayIP != "" && Endpoint(a, defaultPort) == Endpoint(b, defaultPort)
}

// SameKey reports whether two WireGuard keys are set and equal. Base64 has four spellings of each key.
func SameKey(a, b string) bool {
	first, _ := base64.StdEncoding.DecodeString(a) // An API server has validated them.
	second, _ := base64.StdEncoding.DecodeString(b)
	return a != "" && bytes.Equal(first, second)
}

// keepGateway grants the endpoint and the key that the member holds, each if it still asks for it.
// What it no longer asks for is free at once, so two members can swap.
func (h *holder) keepGateway(earlier []*holder, defaultPort int32) {
	held := h.Held.Gateway()
	wanted := *cmp.Or(h.Gateway, &held)
	keepsEndpoint := sameEndpoint(held, wanted, defaultPort)
	keepsKey := SameKey(held.PublicKey, wanted.PublicKey)
	for _, other := range earlier {
		keepsEndpoint = keepsEndpoint && !sameEndpoint(held, other.gateway, defaultPort)
		keepsKey = keepsKey && !SameKey(held.PublicKey, other.gateway.PublicKey)
	}
	if keepsEndpoint {
		h.gateway.GatewayIP, h.gateway.Port = held.GatewayIP, held.Port
	}
	if keepsKey {
		h.gateway.PublicKey = held.PublicKey
	}
}

// gainGateway grants the gateway that the member asks for, unless some part of it is another's.
func (h *holder) gainGateway(others []*holder, defaultPort int32) *problem.Problem {
	if h.Gateway == nil {
		return nil
	}
	var refusals []*problem.Problem
	for _, other := range others {
		if refusal := h.obstacleToGateway(other, defaultPort); refusal != nil {
			refusals = append(refusals, refusal)
		}
	}
	if len(refusals) == 0 {
		h.gateway = *h.Gateway
	}
	return problem.Join(refusals...)
}

// obstacleToGateway says what of the gateway that the member asks for is another's, or returns nil.
func (h *holder) obstacleToGateway(other *holder, defaultPort int32) *problem.Problem {
	wanted, held := Endpoint(*h.Gateway, defaultPort), Endpoint(h.Held.Gateway(), defaultPort)
	switch {
	case sameEndpoint(*h.Gateway, other.gateway, defaultPort):
		return problem.New(v1alpha1.ReasonGatewayTaken,
			"the gateway of %s is at %s, which %s holds: annotate its Node with another address or port in %s",
			h.ClusterID, wanted, other.ClusterID, v1alpha1.AnnotationGatewayIP)

	case SameKey(h.Gateway.PublicKey, other.gateway.PublicKey):
		return problem.New(v1alpha1.ReasonGatewayTaken,
			"the gateway of %s has the WireGuard key that %s holds: "+
				"empty /var/lib/atoll on its Node, and restart the agent there", h.ClusterID, other.ClusterID)

	// Peers keep a gateway's address out of the tunnels, so the Pod at that address would be cut off.
	// A member that has its Nodes in that range already must still be able to fail over.
	case other.pods.Contains(wanted.Addr()) && !other.heldPods.Contains(held.Addr()):
		return problem.New(v1alpha1.ReasonGatewayTaken,
			"the gateway of %s is at %s, in the Pod CIDRs of %s: annotate its Node with another address in %s",
			h.ClusterID, wanted.Addr(), other.ClusterID, v1alpha1.AnnotationGatewayIP)
	}
	return nil
}
