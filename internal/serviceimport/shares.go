package serviceimport

import (
	"math"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilnet "k8s.io/utils/net"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
)

// Behind counts the endpoints that a slice leads to. Those that a proxied one lists are only the way.
func Behind(meta SliceMeta, listed []discoveryv1.Endpoint) export.Counts {
	if meta.Proxied != nil {
		return meta.Proxied.Counts()
	}
	counts := export.Counts{Total: len(listed)}
	for i := range listed {
		switch state := export.EndpointState(&listed[i]); {
		case state.Ready:
			counts.Ready++
		case state.Serving && state.Terminating:
			counts.Terminating++
		}
	}
	return counts
}

// Shares returns each cluster's percentage of the new connections to an import's first ClusterSet IP and port.
// It is empty if they go nowhere.
func Shares(imported *mcs.ServiceImportSpec, copies []*discoveryv1.EndpointSlice) map[string]int {
	percentages := map[string]int{}
	if len(imported.IPs) == 0 || len(imported.Ports) == 0 {
		return percentages
	}
	family := discoveryv1.AddressTypeIPv4
	if utilnet.IsIPv6String(imported.IPs[0]) {
		family = discoveryv1.AddressTypeIPv6
	}
	for id, fraction := range shares(copies, family, imported.Ports[0].Name) {
		percentages[id] = int(math.Round(100 * fraction))
	}
	return percentages
}

// shares returns each cluster's fraction of the connections to one port.
//
// kube-proxy picks evenly among the ready addresses, and a proxy is one address whatever stands behind
// it. The proxies then split what they get among the clusters, by their weights or else by their ready endpoints.
func shares(copies []*discoveryv1.EndpointSlice, family discoveryv1.AddressType, port string) map[string]float64 {
	var (
		direct, weights = map[string]int{}, map[string]int{}
		behind          = map[string]map[discoveryv1.AddressType]int{}
		proxies         = sets.New[string]()
	)
	for _, slice := range copies {
		meta := MetaOf(slice)
		ready := Behind(meta, slice.Endpoints).Ready
		if slice.AddressType != family || !meta.Serves(slice, port) || ready == 0 {
			continue
		}
		if _, listsProxies := ListsProxies(slice); listsProxies && meta.Weight == 0 {
			for _, e := range slice.Endpoints {
				proxies.Insert(e.Addresses[0])
			}
		}
		switch {
		case meta.IsSplitter():
		case meta.Weight > 0:
			weights[meta.ClusterID] = meta.Weight
		case meta.Proxied == nil:
			direct[meta.ClusterID] += ready
		case behind[meta.ClusterID] == nil:
			behind[meta.ClusterID] = map[discoveryv1.AddressType]int{meta.Proxied.AddressType: ready}
		default:
			behind[meta.ClusterID][meta.Proxied.AddressType] += ready
		}
	}
	if len(weights) == 0 {
		for id, byFamily := range behind {
			// A dual-stack Pod is in both families.
			weights[id] = max(byFamily[discoveryv1.AddressTypeIPv4], byFamily[discoveryv1.AddressTypeIPv6])
		}
	}

	addresses := float64(sum(direct) + proxies.Len())
	result := map[string]float64{}
	for id, ready := range direct {
		result[id] = float64(ready) / addresses
	}
	for id, weight := range weights {
		if proxies.Len() > 0 {
			result[id] += float64(proxies.Len()) / addresses * float64(weight) / float64(sum(weights))
		}
	}
	return result
}

// Serves reports whether the slice with this meta gets the traffic of a port, itself or through a splitter.
func (m SliceMeta) Serves(slice *discoveryv1.EndpointSlice, port string) bool {
	has := slices.Contains(endpoints.PortNames(endpoints.AllPorts(slice)), port)
	return has && m.Routed && !slices.Contains(m.YieldedPorts, port)
}

func sum(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}
