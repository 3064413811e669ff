package serviceimport

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Remote is a peer's valid shard, with all that decides how its endpoints are reached.
type Remote struct {
	From     *v1alpha1.Contributor
	Shard    *v1alpha1.Shard
	Networks *Networks
	Way      routing.Way
	// WasProxied is set if some of its endpoints go by the proxies already.
	WasProxied bool
	// Ports are those that the member has of it now.
	Ports []discoveryv1.EndpointPort
}

// Parts are the endpoints of a shard, by how they are reached.
type Parts struct {
	// Addressed has those that are reached at their own addresses.
	Addressed SliceContent
	// Proxied is nil if nothing goes by the proxies.
	Proxied *Proxied
	LeftOut routing.Tally
}

// OnlyProxied reports whether there is nothing else to list, or to tell of.
func (p Parts) OnlyProxied() bool {
	return p.Proxied != nil && len(p.Addressed.Endpoints) == 0 && len(p.LeftOut) == 0
}

// Split returns the Parts of a shard.
func (a *Agreement) Split(r Remote) (parts Parts) {
	var addressed, proxied []discoveryv1.Endpoint
	for _, group := range r.Shard.Groups {
		for _, e := range export.DecodeGroup(&group) {
			switch reason, example := r.Networks.leaveOut(r.From.ClusterID, e.Addresses, group.Unopened); {
			case r.goesByProxy(reason):
				proxied = append(proxied, e)
			case reason != "":
				parts.LeftOut.Add(routing.LeftOut{
					ClusterID: r.From.ClusterID, Reason: reason, Endpoints: 1, Examples: []string{example},
				})
			default:
				addressed = append(addressed, e)
			}
		}
	}
	ports := a.ports(r.From, r.Shard.Ports, r.Ports)
	parts.Addressed = SliceContent{AddressType: r.Shard.AddressType, Ports: ports, Endpoints: a.withHints(addressed)}

	groups := slices.Concat(r.Shard.Counted, export.Count(proxied))
	switch {
	case r.Way.AllProxied, r.Way.CanProxy && len(groups) > 0:
		parts.Proxied = &Proxied{
			Headless: a.Headless(), AddressType: r.Shard.AddressType, Ports: ports, Groups: a.needed(groups),
		}
	case len(groups) > 0:
		parts.LeftOut.Add(routing.LeftOut{
			ClusterID: r.From.ClusterID, Reason: routing.NoPath, Endpoints: export.Sum(groups).Total,
		})
	}
	return parts
}

// goesByProxy is given the reason why an endpoint's own address is of no use, if there is one.
func (r Remote) goesByProxy(reason routing.Reason) bool {
	switch {
	case r.Way.AllProxied:
		return true
	case !r.Way.CanProxy:
		return false
	case reason == routing.NotOpen:
		// Every new Pod is so for a moment, which is not worth a slice. But one that has traffic must keep it.
		return r.WasProxied
	}
	return reason == routing.NoRoute || reason == routing.Misrouted || reason == routing.ForeignAddress
}

// needed leaves out the hostnames behind a ClusterSet IP, where they mean nothing. It changes groups.
func (a *Agreement) needed(groups []v1alpha1.CountedGroup) []v1alpha1.CountedGroup {
	for i := range groups {
		if !a.Headless() {
			groups[i].Hostnames = nil
		}
	}
	return groups
}
