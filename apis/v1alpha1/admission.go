package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// What marks the beginning and the end of a member's access.
const (
	// AnnotationAdmittedAt, on a MemberCluster, is when its newest join file was made, in RFC 3339 and by the
	// leader's clock.
	AnnotationAdmittedAt = "atoll.dev/admitted-at"
	// AnnotationRemovedAt, on a MemberCluster, tells a running member that it is about to be removed. A member
	// that sees its value change cleans up.
	AnnotationRemovedAt = "atoll.dev/removed-at"
	// AnnotationRemovedPeers, on a member's Lease, lists the peers that the leader admits although the member saw
	// them removed: "north,west". Only `atollctl status` reads it.
	AnnotationRemovedPeers = "atoll.dev/removed-peers"
	// AnnotationJoinFile, on a Secret with a member's token, is the SHA-256 of the token for which that was traded.
	AnnotationJoinFile = "atoll.dev/join-file"
)

// MaxRemovals is how many removals are remembered. They must fit in the meta of a Consul node, which has 64 keys.
const MaxRemovals = 50

// Admission is one grant of membership.
type Admission struct {
	// UID is that of the MemberCluster.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	UID types.UID `json:"uid"`

	// AdmittedAt is when the MemberCluster or its newest join file was made, by the leader's clock.
	AdmittedAt metav1.Time `json:"admittedAt"`
}

// Admission returns the grant that the MemberCluster stands for.
func (m *MemberCluster) Admission() Admission {
	admission := Admission{UID: m.UID, AdmittedAt: m.CreationTimestamp}
	invited, err := time.Parse(time.RFC3339, m.Annotations[AnnotationAdmittedAt])
	if err == nil && invited.After(m.CreationTimestamp.Time) {
		admission.AdmittedAt = metav1.NewTime(invited).Rfc3339Copy()
	}
	return admission
}

// Removal is the end of a peer's admission, as this member saw it.
type Removal struct {
	ClusterID ClusterID `json:"clusterID"`

	Admission `json:",inline"`

	// RemovedAt is by this member's clock.
	RemovedAt metav1.Time `json:"removedAt"`
}

// Ends reports whether an admission is the one that was removed, or an earlier one.
// Times are in whole seconds, so within one second the UID decides.
func (r Removal) Ends(admission Admission) bool {
	if admission.AdmittedAt.Equal(&r.AdmittedAt) {
		return admission.UID == r.UID
	}
	return admission.AdmittedAt.Before(&r.AdmittedAt)
}
