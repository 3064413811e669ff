package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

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
	// +kubebuilder:validation:Enum=ClusterInfo;Service
	Kind ResourceKind `json:"kind"`

	ServiceName `json:",inline"`

	// Clusters are the members whose exports were accepted into this, oldest export first.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	Clusters []Contributor `json:"clusters"`

	// Seen are the exports of a Service that the leader has seen, oldest first. One that is absent keeps its place.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Seen []Exporter `json:"seen,omitempty"`

	// +optional
	ClusterInfo *ClusterInfo `json:"clusterInfo,omitempty"`
	// WithoutGateway takes the place of ClusterInfo for a member that has no gateway.
	// A member that knows only tunnels does not see it, and so builds none.
	// +optional
	WithoutGateway *ClusterInfo `json:"withoutGateway,omitempty"`
	// +optional
	Service *ServiceInfo `json:"service,omitempty"`

	// ConsulAnnotations are the oldest export's.
	// +optional
	// +mapType=atomic
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.size() <= 317)",message="a key has at most 317 characters"
	ConsulAnnotations map[string]string `json:"consulAnnotations,omitempty"`

	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Conflicts []Conflict `json:"conflicts,omitempty"`
}

// Info returns the ClusterInfo of an import, with or without a gateway. Both may be nil.
func (i *ResourceImport) Info() *ClusterInfo {
	if i == nil {
		return nil
	}
	return cmp.Or(i.Spec.ClusterInfo, i.Spec.WithoutGateway)
}

// MaxExporters is the most members that can export one Service.
const MaxExporters = 1000

// Exporter is one member's ServiceExport.
type Exporter struct {
	ClusterID ClusterID `json:"clusterID"`
	// SourceUID is the UID of the ServiceExport. A new one does not inherit the place of the old.
	// +optional
	SourceUID types.UID `json:"sourceUID,omitempty"`
}

// Contributor is one member's part in a ResourceImport.
type Contributor struct {
	ClusterID ClusterID `json:"clusterID"`

	// Ports maps the name of each port of the member's Service to its name in the
	// import. A port that lost a conflict is absent, and gets no traffic.
	// +optional
	// +mapType=atomic
	// +kubebuilder:validation:MaxProperties=100
	Ports map[string]string `json:"ports,omitempty"`

	// ConsulSync says whether the member's endpoints may go into Consul.
	// +optional
	ConsulSync ConsulSync `json:"consulSync,omitempty"`

	// ExportUID and ExportGeneration are the version of the ResourceExport that was merged.
	// +optional
	ExportUID types.UID `json:"exportUID,omitempty"`
	// +optional
	ExportGeneration int64 `json:"exportGeneration,omitempty"`
}

// Merged reports whether the leader has merged the current generation of export.
func (c *Contributor) Merged(export *ResourceExport) bool {
	return c != nil && export != nil && c.ExportUID == export.UID && c.ExportGeneration == export.Generation
}

// Contributor returns a member's part in the import, or nil. The import may be nil.
func (i *ResourceImport) Contributor(clusterID string) *Contributor {
	if i == nil {
		return nil
	}
	for n := range i.Spec.Clusters {
		if i.Spec.Clusters[n].ClusterID == clusterID {
			return &i.Spec.Clusters[n]
		}
	}
	return nil
}

// ResourceImportList is a list of ResourceImports.
//
// +kubebuilder:object:root=true
type ResourceImportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ResourceImport `json:"items"`
}
