package proxy

import (
	"net/netip"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/controllers/proxy/dataplane"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/network/proxy/wire"
	"atoll.dev/atoll/internal/serviceimport"
)

// weightedPeers returns the clusters among which a listener splits its traffic by weight, this one included.
// It is empty for a Service whose slices carry no weight.
func weightedPeers(
	request wire.Request, family discoveryv1.AddressType, copies []*discoveryv1.EndpointSlice,
) dataplane.Peers {
	byFitness := map[fitness]dataplane.Peers{ready: {}, terminating: {}}
	add := func(f fitness, meta serviceimport.SliceMeta, linked int, addresses ...netip.AddrPort) {
		if f != unready && linked+len(addresses) > 0 {
			peer := byFitness[f][meta.ClusterID]
			peer.Weight = meta.Weight
			peer.Linked += linked
			peer.Addressed = append(peer.Addressed, addresses...)
			byFitness[f][meta.ClusterID] = peer
		}
	}

	for _, slice := range copies {
		meta := serviceimport.MetaOf(slice)
		if meta.Weight == 0 || slice.AddressType != family || !meta.Serves(slice, request.PortName) {
			continue
		}
		if meta.Proxied != nil {
			add(ready, meta, meta.Proxied.Counts().Ready)
			add(terminating, meta, meta.Proxied.Counts().Terminating)
			continue
		}
		port := targetPort(endpoints.WithAllPorts(slice), request.PortName, request.Protocol)
		for i := range slice.Endpoints {
			if e := &slice.Endpoints[i]; port != 0 && export.Routable(e.Addresses[0]) {
				add(fitnessOf(e), meta, 0, netip.AddrPortFrom(netip.MustParseAddr(e.Addresses[0]), port))
			}
		}
	}
	if len(byFitness[ready]) > 0 {
		return byFitness[ready]
	}
	return byFitness[terminating]
}
