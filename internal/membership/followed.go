package membership

import (
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// MaxFollowedServices is the most weighted Services that a member tells of, so that its Lease stays small.
const MaxFollowedServices = 500

// Followed is what a member says on its Lease of where its traffic goes, since the leader cannot see into it.
// `atollctl drain` and `move` wait for that. It is one member's word, and no controller acts on it.
type Followed struct {
	// Drained are the clusters that the member treats as drained, in order.
	Drained []string `json:"drained,omitempty"`
	// HasProxy is set while a proxy runs that could split traffic by weight.
	HasProxy bool `json:"hasProxy,omitempty"`
	// Services are those that are exported with weights, by Namespace and name. One that is being written is absent.
	Services map[string]Split `json:"services,omitempty"`
}

// Split is where a member sends one Service's traffic.
type Split struct {
	// Weights are the exported ones that it has acted on.
	Weights string `json:"weights"`
	// Shares has each cluster's percentage. A Service that the member does not import has none.
	Shares map[string]int `json:"shares,omitempty"`
}

// FollowedOn returns what a Lease says. That of a member of the first release says nothing.
func FollowedOn(lease *coordinationv1.Lease) (f Followed, says bool) {
	err := json.Unmarshal([]byte(lease.Annotations[v1alpha1.AnnotationFollowed]), &f)
	return f, err == nil
}

// String returns f as it is stored.
func (f Followed) String() string {
	text, _ := json.Marshal(f) // Its types cannot fail.
	return string(text)
}
