package network

import (
	"fmt"
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Side is one member of a pair, with as much of its ClusterInfo as the leader has granted.
type Side struct {
	ClusterID string
	v1alpha1.ClusterInfo
	// NoPaths is set if its CNI rules out tunnels, and it has no proxy. It then publishes neither.
	NoPaths bool
}

// Choice is how the members of a pair reach each other.
type Choice struct {
	Path v1alpha1.Path
	// Reason says why no better path serves.
	Reason string
	// Proxy is set if they have that path, as their best or beside it.
	Proxy bool
}

// ChoosePath returns the best path that two members both offer. It goes by what they declare, and never by
// health, and their order does not matter. So both come to the same Choice, and it does not change by itself.
func ChoosePath(a, b Side) Choice {
	if a.ClusterID > b.ClusterID {
		a, b = b, a
	}
	choice := Choice{Path: v1alpha1.PathNone, Proxy: whyNoProxy(a, b) == ""}
	var reasons []string
	for _, candidate := range []struct {
		path     v1alpha1.Path
		obstacle string
	}{
		{v1alpha1.PathDirect, whyNotDirect(a, b)},
		{v1alpha1.PathTunnel, whyNoTunnel(a, b)},
		{v1alpha1.PathProxy, whyNoProxy(a, b)},
	} {
		if candidate.obstacle == "" {
			choice.Path = candidate.path
			break
		}
		reasons = append(reasons, fmt.Sprintf("not %s, since %s", candidate.path, candidate.obstacle))
	}
	choice.Reason = strings.Join(reasons, "; ")
	return choice
}

func whyNotDirect(a, b Side) string {
	if a.Network == "" || a.Network != b.Network {
		return "they name no network in common"
	}
	for _, s := range []Side{a, b} {
		if s.Proxy != nil && s.Proxy.Only {
			return s.ClusterID + " holds no Pod CIDRs of its own"
		}
	}
	return ""
}

// whyNoTunnel takes a member without a proxy to offer tunnels, even while it has no gateway: it has nothing else.
func whyNoTunnel(a, b Side) string {
	for _, s := range []Side{a, b} {
		switch {
		case s.NoPaths:
			return "no tunnel can work with the CNI of " + s.ClusterID
		case s.Proxy == nil:
		case s.Proxy.Only:
			return s.ClusterID + " offers only its proxy"
		case len(s.Gateways) == 0:
			return s.ClusterID + " offers no gateway"
		}
	}
	return ""
}

func whyNoProxy(a, b Side) string {
	for _, s := range []Side{a, b} {
		if s.Proxy == nil {
			return s.ClusterID + " offers no proxy: deploy one there, and add Proxy to its spec.paths"
		}
	}
	if len(a.Proxy.Addresses) == 0 && len(b.Proxy.Addresses) == 0 {
		return "both are outbound only: in one of them, give the Service atoll-proxy an external address, " +
			"or set spec.proxy.addresses"
	}
	return ""
}

// Usable returns the parts of a peer's ClusterInfo that a member may use, for the spec of its ClusterInfoImport.
// v1alpha1.ClusterSet.PathTo finds the Path again in those.
func (c Choice) Usable(own, peer Side) v1alpha1.ClusterInfo {
	info := *peer.DeepCopy()
	if !c.Proxy {
		info.Proxy = nil
	}
	if c.Path == v1alpha1.PathProxy || c.Path == v1alpha1.PathNone {
		info.Gateways, info.UnreachedNodes, info.Network = nil, nil, ""
	}
	if own.Proxy != nil && own.Proxy.Only {
		info.PodCIDRs = nil // Here they may be our own Pods' addresses.
	}
	return info
}
