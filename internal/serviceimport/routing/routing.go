package routing

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Service is what routing needs to know of an imported Service.
type Service struct {
	// Preference is about the ClusterSet IP, so it does not apply to a Headless one.
	Preference Preference
	// Weights do not either. Split is set if the proxies follow them. Otherwise the heaviest cluster gets all.
	Weights  Weights
	Split    bool
	Headless bool
	// NodeLocal is set if a client can reach only the endpoints on its own Node, and so none in another cluster.
	NodeLocal bool
	// NameTaken is set if someone else's Service has the name of the derived one. No slice may attach to that.
	NameTaken bool
}

// Slice is what routing needs to know of an imported EndpointSlice.
type Slice struct {
	ClusterID   string
	AddressType discoveryv1.AddressType
	// Ports are under their agreed names.
	Ports []discoveryv1.EndpointPort
	// Ready is set if it has a ready endpoint.
	Ready bool
	// Unconfirmed is set if it may come from a restored backup. It then takes traffic from no other slice.
	Unconfirmed bool
	// NoPath says why no packet can reach its cluster, if none can.
	NoPath Reason
	// Was is what it gets now.
	Was Access
}

// Access is what a slice gets, and why.
type Access struct {
	// Named puts it into DNS. A slice that is not Named is withheld.
	Named bool
	// Routed puts it behind the ClusterSet IP.
	Routed bool
	// YieldedPorts are the names of those ports of a Routed slice whose traffic goes to better ones.
	YieldedPorts []string
	// Reason is empty for a slice that gets traffic in the ordinary way.
	Reason Reason
}

// LastResort reports whether a slice gets traffic although something is wrong with its cluster.
func (a Access) LastResort() bool {
	return a.Routed && a.Reason != "" && a.Reason != AwaitingConfirmation
}

// Route returns the Access of each slice of one Service, in the member of set.
func Route(set *v1alpha1.ClusterSet, service Service, all []Slice) []Access {
	ranks := make([]rank, len(all))
	ready := map[lane][]rank{}
	for i, s := range all {
		ranks[i] = rankOf(set, service, s)
		for _, l := range append(s.lanes(), lane{s.AddressType, anyPort}) {
			if s.Ready && ranks[i].health != withheld && !slices.Contains(ready[l], ranks[i]) {
				ready[l] = append(ready[l], ranks[i])
			}
		}
	}

	access := make([]Access, len(all))
	for i, s := range all {
		switch {
		case service.NodeLocal && s.ClusterID == set.Spec.ClusterID:
			ranks[i].place = 0
			access[i] = decide(ranks[i], nil, s.Was)
		case service.Headless:
			access[i] = decide(ranks[i], rivalsIn(ready, s.lanes()), s.Was) // Its names lead to all its ports.
		default:
			access[i] = decideByPort(ranks[i], ready, s)
		}
		if access[i].Routed && service.NameTaken {
			access[i] = Access{Named: true, Reason: NameTaken}
		}
	}
	return access
}

func rivalsIn(ready map[lane][]rank, lanes []lane) (rivals []rank) {
	for _, l := range lanes {
		rivals = append(rivals, ready[l]...)
	}
	return rivals
}

// decideByPort returns the Access of a slice that keeps each port for which no better cluster is ready.
func decideByPort(own rank, ready map[lane][]rank, s Slice) Access {
	var kept, lost Access
	for _, l := range s.lanes() {
		was := s.Was
		was.Routed = was.Routed && !slices.Contains(was.YieldedPorts, l.port)
		if port := decide(own, ready[l], was); port.Routed {
			kept.Named, kept.Routed, kept.Reason = true, true, cmp.Or(kept.Reason, port.Reason)
		} else {
			lost.Named, lost.Reason = lost.Named || port.Named, port.Reason
			kept.YieldedPorts = append(kept.YieldedPorts, l.port)
		}
	}
	if !kept.Routed {
		return lost
	}
	kept.Reason = cmp.Or(kept.Reason, lost.Reason)
	return kept
}

// decide returns the Access of one slice among some rivals.
func decide(own rank, rivals []rank, was Access) Access {
	confirmed := slices.DeleteFunc(slices.Clone(rivals), func(r rank) bool { return r.unconfirmed })
	reason := own.whyBeaten(rivals)
	switch {
	case own.health == withheld:
		return Access{Reason: reason}
	case own.wins(rivals):
		return Access{Named: true, Routed: true, Reason: own.reason}
	case was.Routed && own.wins(confirmed):
		return Access{Named: true, Routed: true, Reason: AwaitingConfirmation}
	case own.health != unreachable:
		return Access{Named: true, Reason: reason}
	}
	// An unreachable cluster stays in DNS only while no other could answer: its Pods may have outlived its controller.
	needed := !anyReachable(rivals) || was.Named && !anyReachable(confirmed)
	return Access{Named: needed, Reason: reason}
}

// lane is what slices compete for. Each IP family has a ClusterSet IP of its own, and
// a ready peer port is no reason to take the client port from the one cluster that has it.
type lane struct {
	family discoveryv1.AddressType
	port   string
}

// anyPort is the lane of a slice without ports. Every other slice is a rival in it.
const anyPort = "*"

func (s Slice) lanes() (lanes []lane) {
	if len(s.Ports) == 0 {
		return []lane{{s.AddressType, anyPort}}
	}
	for _, port := range s.Ports {
		lanes = append(lanes, lane{s.AddressType, ptr.Deref(port.Name, "")})
	}
	return lanes
}
