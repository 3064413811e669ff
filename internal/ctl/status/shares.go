package status

import (
	"math"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilnet "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/internal/serviceimport"
)

// noteShares tells how new connections to the first ClusterSet IP and port are split, if they go anywhere.
func (s *Service) noteShares(copies []discoveryv1.EndpointSlice) {
	if len(s.IPs) == 0 || len(s.Ports) == 0 {
		return
	}
	family := discoveryv1.AddressTypeIPv4
	if utilnet.IsIPv6String(s.IPs[0]) {
		family = discoveryv1.AddressTypeIPv6
	}
	byCluster := shares(copies, family, s.Ports[0].Name)
	if len(byCluster) == 0 {
		return
	}
	for i := range s.Clusters {
		s.Clusters[i].Share = new(int(math.Round(100 * byCluster[s.Clusters[i].ClusterID])))
	}
}

// shares returns each cluster's fraction of the connections to one port.
//
// kube-proxy picks evenly among the ready addresses, and a proxy is one address whatever stands
// behind it. The proxies then split what they get among the peers, by their ready endpoints.
func shares(copies []discoveryv1.EndpointSlice, family discoveryv1.AddressType, port string) map[string]float64 {
	var (
		direct  = map[string]int{}
		behind  = map[string]map[discoveryv1.AddressType]int{}
		proxies = sets.New[string]()
	)
	isPort := func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port }
	for i := range copies {
		slice, meta := &copies[i], serviceimport.MetaOf(&copies[i])
		ready := readyAddresses(slice)
		if !meta.Routed || slice.AddressType != family || !slices.ContainsFunc(slice.Ports, isPort) || len(ready) == 0 {
			continue
		}
		if meta.Proxied == nil {
			direct[meta.ClusterID] += len(ready)
			continue
		}
		proxies.Insert(ready...)
		if behind[meta.ClusterID] == nil {
			behind[meta.ClusterID] = map[discoveryv1.AddressType]int{}
		}
		behind[meta.ClusterID][meta.Proxied.AddressType] += meta.Proxied.Counts().Ready
	}

	proxied := map[string]int{}
	for id, byFamily := range behind {
		// A dual-stack Pod is in both families.
		proxied[id] = max(byFamily[discoveryv1.AddressTypeIPv4], byFamily[discoveryv1.AddressTypeIPv6])
	}
	addresses := float64(sum(direct) + proxies.Len())
	result := map[string]float64{}
	for id, ready := range direct {
		result[id] = float64(ready) / addresses
	}
	for id, ready := range proxied {
		if ready > 0 {
			result[id] += float64(proxies.Len()) / addresses * float64(ready) / float64(sum(proxied))
		}
	}
	return result
}

func readyAddresses(slice *discoveryv1.EndpointSlice) (addresses []string) {
	for _, endpoint := range slice.Endpoints {
		if ptr.Deref(endpoint.Conditions.Ready, true) && len(endpoint.Addresses) > 0 {
			addresses = append(addresses, endpoint.Addresses[0])
		}
	}
	return addresses
}

func sum(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}
