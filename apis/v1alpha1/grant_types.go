package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Grant is what one member holds, and no other can take. Each part is held until the
// member claims something else in its place, or has Left or is Evicted.
type Grant struct {
	// PodCIDRs are the ranges that peers route to the member.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	PodCIDRs []CIDR `json:"podCIDRs,omitempty"`

	// GatewayIP and Port are held together: members behind one NAT share an address.
	// +optional
	GatewayIP IP `json:"gatewayIP,omitempty"`
	// Port is absent for the set's own.
	// +optional
	Port int32 `json:"port,omitempty"`

	// PublicKey is the gateway's WireGuard key.
	// +optional
	// +kubebuilder:validation:MaxLength=44
	PublicKey string `json:"publicKey,omitempty"`
}

// Gateway returns as much of a gateway as is held.
func (g Grant) Gateway() Gateway {
	return Gateway{GatewayIP: g.GatewayIP, Port: g.Port, PublicKey: g.PublicKey}
}

// WithGateway returns the same ranges with another gateway.
func (g Grant) WithGateway(gateway Gateway) Grant {
	return Grant{PodCIDRs: g.PodCIDRs, GatewayIP: gateway.GatewayIP, Port: gateway.Port, PublicKey: gateway.PublicKey}
}

// IsZero reports whether nothing is held.
func (g Grant) IsZero() bool { return len(g.PodCIDRs) == 0 && g.Gateway() == Gateway{} }

// ConditionPodCIDRsGranted is on a MemberCluster and on that member's ClusterGateway, and false, while the leader
// refuses some of the member's Pod CIDRs. If that leaves the member out, ConditionAccepted says so instead.
const ConditionPodCIDRsGranted = "PodCIDRsGranted"

// Why the leader refuses a claim. PodCIDROverlap and TooManyCIDRs are reasons too.
const (
	// ReasonPodCIDRNotAllowed is for a range outside spec.allowedPodCIDRs, or one in which no Pod can be.
	ReasonPodCIDRNotAllowed = "PodCIDRNotAllowed"
	// ReasonGatewayTaken is for a gateway whose address or key is another member's.
	ReasonGatewayTaken = "GatewayTaken"
)

// RefusedCIDRs returns the condition with which the leader refuses some of the member's Pod CIDRs, or nil.
func (m *MemberCluster) RefusedCIDRs() *metav1.Condition {
	return meta.FindStatusCondition(m.Status.Conditions, ConditionPodCIDRsGranted)
}

// WithoutPodCIDRs reports whether the leader grants the member none of the Pod CIDRs that it claims.
// Unless it is LeftOut, it takes part through its proxy.
func (m *MemberCluster) WithoutPodCIDRs() bool {
	return m.LeftOut() || m.RefusedCIDRs() != nil && len(m.Status.Grant.PodCIDRs) == 0
}

// RefusedGateway returns the condition with which the leader refuses the gateway of a member with a proxy, or nil.
func (m *MemberCluster) RefusedGateway() *metav1.Condition {
	return meta.FindStatusCondition(m.Status.Conditions, ConditionGatewayGranted)
}

// LeftOut reports whether the leader takes nothing from the member: it is granted no Pod CIDR, and offers no proxy.
func (m *MemberCluster) LeftOut() bool {
	refused := m.Refusal()
	if refused == nil {
		return false
	}
	switch refused.Reason {
	case ReasonPodCIDROverlap, ReasonPodCIDRNotAllowed, ReasonTooManyCIDRs:
		return true
	}
	return false
}
