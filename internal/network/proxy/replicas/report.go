// Package replicas is what the replicas of a member's proxy say on their Leases, and what follows from
// all of that together: which replicas get traffic, and which peers they reach. It imports no client.
//
// A dead Node's Pods stay Ready for most of a minute, so the replicas watch each other. One that loses its link to
// a sibling names that sibling's incarnation as lost, and the sibling gets no more traffic. If it is alive after
// all, it takes a new incarnation. So the Leases alone tell who is alive, and no clock is compared with another.
package replicas

import (
	"encoding/json"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

const (
	// RenewInterval is how often a replica renews its Lease while it has no news.
	RenewInterval = 2 * time.Second
	// LeaseDuration is how long a Lease may go unrenewed before the member's controller deletes it.
	// That finds a dead replica which has no sibling.
	LeaseDuration = 15 * time.Second
)

// Report is what one replica says on its Lease.
type Report struct {
	// Incarnation changes with each start, and each time that a sibling has given the replica up.
	Incarnation string `json:"incarnation"`
	// IPs are its Pod's.
	IPs []string `json:"ips"`
	// LinkAddress is where its siblings dial it.
	LinkAddress string `json:"linkAddress"`
	// Draining is set once it has been told to stop.
	Draining bool `json:"draining,omitempty"`

	// Listening are its listeners' ports. Recent are those that have had a connection in the last minutes.
	Listening Ports `json:"listening,omitempty"`
	Recent    Ports `json:"recent,omitempty"`
	// Retired were its listeners' ports until a while ago. A stale kube-proxy may still send their traffic there.
	Retired Ports `json:"retired,omitempty"`

	// Linked are the peers to which it has a link.
	Linked []string `json:"linked,omitempty"`
	// Unreached says, by cluster ID, why it has none. A peer that it is still trying is in neither.
	// One is in both if it has links only at addresses that it no longer publishes, and the new ones fail.
	Unreached map[string]string `json:"unreached,omitempty"`
	// Lost are the incarnations of the siblings that it has given up.
	Lost []string `json:"lost,omitempty"`

	// Key is the public half of its newest key. OnOldKey are the linked peers that have not accepted that yet.
	Key      string   `json:"key,omitempty"`
	OnOldKey []string `json:"onOldKey,omitempty"`
}

// ReportOn returns the Report on a Lease, if it has one that can be read.
func ReportOn(lease *coordinationv1.Lease) (r Report, ok bool) {
	err := json.Unmarshal([]byte(lease.Annotations[v1alpha1.AnnotationReplica]), &r)
	return r, err == nil && r.Incarnation != ""
}

// StandingChanged reports whether two Reports of a replica differ in anything that decides which replicas serve.
func StandingChanged(a, b Report) bool {
	return a.Incarnation != b.Incarnation || a.Draining != b.Draining ||
		!slices.Equal(a.Lost, b.Lost) || !slices.Equal(a.IPs, b.IPs)
}

// String returns the Report as it is stored.
func (r Report) String() string {
	text, _ := json.Marshal(r) // Its types cannot fail.
	return string(text)
}

// Put gives a Lease the Report.
func (r Report) Put(lease *coordinationv1.Lease) {
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationReplica, r.String())
}
