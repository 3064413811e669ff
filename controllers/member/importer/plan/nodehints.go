package plan

import (
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/internal/export/withdrawal"
)

// noNode is the hint of an endpoint that is on none of this cluster's Nodes.
// kube-proxy follows the hints for Nodes only while every ready endpoint has one.
const noNode = "elsewhere.atoll.dev"

// hintNodes makes PreferSameNode work: a client whose Node has an endpoint uses that one.
func hintNodes(all []*Slice) {
	for _, s := range all {
		if s.Verdict != withdrawal.Use && !s.listsProxied() {
			continue // Its endpoints are those of the existing slice, and stay as they are.
		}
		for i := range s.content.Endpoints {
			e := &s.content.Endpoints[i]
			node := noNode
			if s.own != nil {
				node = ptr.Deref(e.NodeName, noNode)
			}
			hints := ptr.Deref(e.Hints, discoveryv1.EndpointHints{})
			hints.ForNodes = []discoveryv1.ForNode{{Name: node}}
			e.Hints = &hints
		}
	}
}
