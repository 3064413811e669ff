package serviceimport

import (
	"testing"

	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

const ipv4, ipv6 = discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6

func direct(clusterID string, addresses ...string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{AddressType: ipv4, Ports: []discoveryv1.EndpointPort{{Name: new("http")}}}
	for _, address := range addresses {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
	}
	slice.Labels = OwnerLabels("cart")
	SliceMeta{ClusterID: clusterID, AttachedTo: "cart", Access: routing.Access{Routed: true}}.Put(slice)
	return slice
}

// proxied lists two proxies.
func proxied(clusterID string, family discoveryv1.AddressType, ready int32) *discoveryv1.EndpointSlice {
	slice := direct(clusterID, "10.0.0.1", "10.0.0.2")
	meta := MetaOf(slice)
	meta.Proxied = &Proxied{
		AddressType: family,
		Groups:      []v1alpha1.CountedGroup{{EndpointState: v1alpha1.EndpointState{Ready: true}, Count: ready}},
	}
	meta.Put(slice)
	return slice
}

func weighted(slice *discoveryv1.EndpointSlice, weight int) *discoveryv1.EndpointSlice {
	meta := MetaOf(slice)
	meta.Weight, meta.Closed, meta.AttachedTo = weight, true, ""
	meta.Put(slice)
	return slice
}

func TestShares(t *testing.T) {
	withheld := direct("north", "10.3.0.1")
	withheld.Ports = nil
	for name, c := range map[string]struct {
		copies []*discoveryv1.EndpointSlice
		want   map[string]float64
	}{
		"follow the ready endpoints": {
			[]*discoveryv1.EndpointSlice{direct("east", "10.1.0.1", "10.1.0.2", "10.1.0.3"),
				direct("west", "10.2.0.1")},
			map[string]float64{"east": 0.75, "west": 0.25},
		},
		"count two proxies as two endpoints, whatever is behind them": {
			[]*discoveryv1.EndpointSlice{direct("east", "10.1.0.1", "10.1.0.2"), proxied("west", ipv4, 100)},
			map[string]float64{"east": 0.5, "west": 0.5},
		},
		"split the proxies' part among the peers": {
			[]*discoveryv1.EndpointSlice{
				direct("east", "10.1.0.1", "10.1.0.2"), proxied("west", ipv4, 3), proxied("north", ipv4, 1),
			},
			map[string]float64{"east": 0.5, "west": 0.375, "north": 0.125},
		},
		"count a dual-stack Pod once": {
			[]*discoveryv1.EndpointSlice{proxied("west", ipv4, 1), proxied("west", ipv6, 1), proxied("north", ipv6, 1)},
			map[string]float64{"west": 0.5, "north": 0.5},
		},
		"follow the weights of the clusters that have a ready endpoint": {
			[]*discoveryv1.EndpointSlice{
				direct(SplitterCluster, "10.0.0.1"), weighted(direct("east", "10.1.0.1", "10.1.0.2"), 1),
				weighted(proxied("west", ipv4, 1), 3), weighted(direct("north"), 50),
			},
			map[string]float64{"east": 0.25, "west": 0.75},
		},
		"leave out what is withheld": {[]*discoveryv1.EndpointSlice{withheld}, map[string]float64{}},
	} {
		NewWithT(t).Expect(shares(c.copies, ipv4, "http")).To(Equal(c.want), name)
	}
}
