package serviceimport

import (
	"encoding/json"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
)

// Proxied is what a peer has behind a slice that leads through the proxies. It is stored on that slice, and is
// what is retained of it: the slice's own addresses are local, and follow the proxies with the leader away.
type Proxied struct {
	// Headless is set if the slice lists an address for each Pod, and not the proxies themselves.
	Headless bool `json:"headless,omitempty"`
	// AddressType is the peer's, which may not be the slice's.
	AddressType discoveryv1.AddressType `json:"addressType"`
	// Ports have their agreed names, and the numbers on which the peer's endpoints listen.
	Ports  []discoveryv1.EndpointPort `json:"ports,omitempty"`
	Groups []v1alpha1.CountedGroup    `json:"groups,omitempty"`
}

// ProxiedOn returns what a slice leads to through the proxies, or nil if it lists the endpoints themselves.
func ProxiedOn(slice *discoveryv1.EndpointSlice) *Proxied {
	text, ok := slice.Annotations[v1alpha1.AnnotationProxied]
	if !ok {
		return nil
	}
	var p Proxied
	if json.Unmarshal([]byte(text), &p) != nil {
		return &Proxied{} // What someone has spoilt is written again.
	}
	return &p
}

// ListsProxies reports whether a slice's endpoints are this cluster's proxies, and for which imported Service.
func ListsProxies(slice *discoveryv1.EndpointSlice) (service types.NamespacedName, ok bool) {
	service.Namespace = slice.Namespace
	service.Name = slice.Labels[v1alpha1.LabelHeadlessService]
	if service.Name != "" {
		return service, true
	}
	if IsGlobalCopy(slice) {
		service.Name = slice.Labels[discoveryv1.LabelServiceName]
		return service, slice.Annotations[v1alpha1.AnnotationListsProxies] != ""
	}
	name, clusterID := Origin(slice)
	service.Name = name
	proxied := ProxiedOn(slice)
	return service, proxied != nil && !proxied.Headless || name != "" && clusterID == SplitterCluster
}

// String returns p as it is stored, or "" for nil.
func (p *Proxied) String() string {
	if p == nil {
		return ""
	}
	text, _ := json.Marshal(p) // Its types cannot fail.
	return string(text)
}

// Counts counts the peer's endpoints.
func (p *Proxied) Counts() export.Counts { return export.Sum(p.Groups) }
