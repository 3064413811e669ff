package v1alpha1

import "slices"

// What users put on a ServiceExport to say who may call. With neither, every member may.
const (
	// AnnotationExportTo lists the clusters that may call this cluster's endpoints of the Service: "west,north".
	AnnotationExportTo = "atoll.dev/export-to"
	// AnnotationExportToSelector admits the clusters whose MemberClusters have some labels: "env=prod".
	AnnotationExportToSelector = "atoll.dev/export-to-selector"
)

// ConsulCaller is the entry of AnnotationExportTo that admits the Consul sync. No cluster ID has a dot.
const ConsulCaller = "consul.sync"

// MaxAccessLength is the most characters of each of the two annotations.
const MaxAccessLength = 4096

// The conditions of a ServiceExport that has either annotation.
const (
	// ConditionAccessRestricted is true, and its message is the rule that holds. While
	// an annotation is mistyped, the member's agents and proxies read the last good one from there.
	ConditionAccessRestricted = "AccessRestricted"
	// ConditionAccessValid is present, and false, while an annotation is mistyped or names no member.
	ConditionAccessValid = "AccessValid"
	// ConditionAccessEnforced is present, and false, while a member that is not admitted could call anyway.
	ConditionAccessEnforced = "AccessEnforced"
)

// What is wrong with a rule. InvalidAnnotation is a reason too.
const (
	ReasonUnknownCluster = "UnknownCluster"
	// ReasonAdviceOnly says that nothing of Atoll's is between a peer and the endpoints.
	ReasonAdviceOnly = "AdviceOnly"
)

// Callers are who may call one member's endpoints of a Service, besides that member.
type Callers struct {
	// Clusters are the members that Rule admits.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Clusters []DNSLabel `json:"clusters,omitempty"`

	// Rule is the ServiceExport's annotations, for people to read.
	// +optional
	// +kubebuilder:validation:MaxLength=16384
	Rule string `json:"rule,omitempty"`
}

// Admits reports whether a cluster may call what an export of a Service offers. The export may be nil.
func (e *ResourceExport) Admits(clusterID string) bool {
	if e == nil || e.Spec.Service == nil || e.Spec.Service.Callers == nil {
		return true
	}
	return clusterID == e.Spec.ClusterID || slices.Contains(e.Spec.Service.Callers.Clusters, clusterID)
}
