package replicas

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Replicas are the Reports of a member's replicas, by their names.
type Replicas map[string]Report

// Read returns all Reports that are on some Leases.
func Read(leases []coordinationv1.Lease) Replicas {
	all := Replicas{}
	for i := range leases {
		if report, ok := ReportOn(&leases[i]); ok && leases[i].Spec.HolderIdentity != nil {
			all[*leases[i].Spec.HolderIdentity] = report
		}
	}
	return all
}

// Lost reports whether any replica has given an incarnation up.
func (all Replicas) Lost(incarnation string) bool {
	for _, r := range all {
		if slices.Contains(r.Lost, incarnation) {
			return true
		}
	}
	return false
}

// Alive leaves out those that a sibling has given up. If that is all of them, they have only lost each other.
func (all Replicas) Alive() Replicas {
	return all.preferring(func(r Report) bool { return !all.Lost(r.Incarnation) })
}

// Serving returns those that get traffic. One that drains does only while no other is alive.
func (all Replicas) Serving() Replicas {
	return all.Alive().preferring(func(r Report) bool { return !r.Draining })
}

// preferring returns those that are good or, if none is, all.
func (all Replicas) preferring(good func(Report) bool) Replicas {
	if kept := all.where(good); len(kept) > 0 {
		return kept
	}
	return all
}

func (all Replicas) where(good func(Report) bool) Replicas {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(_ string, r Report) bool { return !good(r) })
	return kept
}

// IPs returns the replicas' addresses of one IP family, in order.
func (all Replicas) IPs(family discoveryv1.AddressType) (ips []string) {
	for _, r := range all {
		for _, text := range r.IPs {
			if ip, err := netip.ParseAddr(text); err == nil && ip.Is4() == (family == discoveryv1.AddressTypeIPv4) {
				ips = append(ips, text)
			}
		}
	}
	slices.Sort(ips)
	return slices.Compact(ips)
}

// Endpoints returns a copy of template for each of the replicas' addresses of one IP family.
func (all Replicas) Endpoints(
	family discoveryv1.AddressType, template discoveryv1.Endpoint,
) (endpoints []discoveryv1.Endpoint) {
	for _, ip := range all.IPs(family) {
		e := template.DeepCopy()
		e.Addresses = []string{ip}
		endpoints = append(endpoints, *e)
	}
	return endpoints
}

// Listening reports whether there is a replica, and each listens on a port.
func (all Replicas) Listening(port int32) bool {
	for _, r := range all {
		if !r.Listening.Has(port) {
			return false
		}
	}
	return len(all) > 0
}

// Recent reports whether any replica has had a connection on a port in the last minutes.
func (all Replicas) Recent(port int32) bool {
	for _, r := range all {
		if r.Recent.Has(port) {
			return true
		}
	}
	return false
}

// Retired reports whether any replica has had a listener on a port until a while ago.
func (all Replicas) Retired(port int32) bool {
	for _, r := range all {
		if r.Retired.Has(port) {
			return true
		}
	}
	return false
}

// Reach says why no replica has a link to a peer. One link is enough, since
// its siblings use it too. known is false while some replica is still trying.
func (all Replicas) Reach(peer string) (_ *problem.Problem, known bool) {
	var why string
	trying := len(all) == 0
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if slices.Contains(all[name].Linked, peer) {
			return nil, true
		}
		why = cmp.Or(why, all[name].Unreached[peer])
		trying = trying || all[name].Unreached[peer] == ""
	}
	if trying {
		return nil, false
	}
	return problem.New(v1alpha1.ReasonLinkDown, "this cluster's proxies have no link to %s: %s", peer, why), true
}

// BadAddress says why no replica could link to a peer again, while some still have a link.
func (all Replicas) BadAddress(peer string) *problem.Problem {
	var why string
	linked := false
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name].Unreached[peer] == "" {
			return nil
		}
		why = cmp.Or(why, all[name].Unreached[peer])
		linked = linked || slices.Contains(all[name].Linked, peer)
	}
	if !linked {
		return nil
	}
	return problem.New(v1alpha1.ReasonAddressUnreachable,
		"the links to %s will be lost with the next restart of a proxy, since its new address fails: %s", peer, why)
}
