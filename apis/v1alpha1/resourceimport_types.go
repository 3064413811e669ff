package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ResourceImport is what the set agrees on. The leader's controller derives it
// from ResourceExports, and members copy it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rim,categories=atoll
// +kubebuilder:selectablefield:JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ResourceImport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ResourceImportSpec `json:"spec"`
}

// ResourceImportSpec has the one payload that fits its kind.
type ResourceImportSpec struct {
	// +kubebuilder:validation:Enum=ClusterInfo
	Kind ResourceKind `json:"kind"`

	// Clusters are the members whose exports were accepted into this.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	Clusters []Contributor `json:"clusters"`

	// +optional
	ClusterInfo *ClusterInfo `json:"clusterInfo,omitempty"`
}

// Contributor is one member's part in a ResourceImport.
type Contributor struct {
	ClusterID ClusterID `json:"clusterID"`
}

// ResourceImportList is a list of ResourceImports.
//
// +kubebuilder:object:root=true
type ResourceImportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ResourceImport `json:"items"`
}
