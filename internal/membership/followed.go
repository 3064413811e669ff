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
	// Shares has each cluster's percentage of each Service that is exported with weights, by its Namespace and name.
	// A Service that the member does not import has none. One that it is still writing is absent.
	Shares map[string]map[string]int `json:"shares,omitempty"`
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
