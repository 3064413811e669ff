package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterInfoImport tells a member how to reach the Pods of a peer. It is named
// by the peer's cluster ID.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=cii,categories=atoll
// +kubebuilder:printcolumn:name="Gateway IP",type=string,JSONPath=`.spec.gateways[0].gatewayIP`
// +kubebuilder:printcolumn:name="Pod CIDRs",type=string,JSONPath=`.spec.podCIDRs`
// +kubebuilder:printcolumn:name="Service CIDRs",type=string,JSONPath=`.spec.serviceCIDRs`,priority=1
// +kubebuilder:printcolumn:name="Network",type=string,JSONPath=`.spec.network`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterInfoImport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterInfoImportSpec `json:"spec"`
}

// ClusterInfoImportSpec is a peer's ClusterInfo.
type ClusterInfoImportSpec struct {
	ClusterID ClusterID `json:"clusterID"`

	ClusterInfo `json:",inline"`
}

// ClusterInfoImportList is a list of ClusterInfoImports.
//
// +kubebuilder:object:root=true
type ClusterInfoImportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterInfoImport `json:"items"`
}
