package serviceimport

import (
	"encoding/json"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Proxied is what a peer has behind a slice that leads through the proxies. It is stored on that slice, and is
// what is retained of it: the slice's own addresses are local, and follow the proxies with the leader away.
type Proxied struct {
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

// String returns p as it is stored, or "" for nil.
func (p *Proxied) String() string {
	if p == nil {
		return ""
	}
	text, _ := json.Marshal(p) // Its types cannot fail.
	return string(text)
}

// Counts are how many endpoints a peer has.
type Counts struct {
	Ready int
	// Terminating are those that still serve. They get traffic only while none is Ready.
	Terminating int
	Total       int
}

// Counts counts the peer's endpoints.
func (p *Proxied) Counts() (c Counts) {
	for _, group := range p.Groups {
		c.Total += int(group.Count)
		switch {
		case group.Ready:
			c.Ready += int(group.Count)
		case group.Serving && group.Terminating:
			c.Terminating += int(group.Count)
		}
	}
	return c
}
