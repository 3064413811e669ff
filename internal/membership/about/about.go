// Package about has the one kind of about.k8s.io, by which a cluster says who it is (KEP-2149).
// Atoll does not install its CRD.
//
// +kubebuilder:object:generate=true
package about

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the one that Atoll reads and writes.
var GroupVersion = schema.GroupVersion{Group: "about.k8s.io", Version: "v1alpha1"}

// The names of the well-known properties.
const (
	ClusterID  = "cluster.clusterset.k8s.io"
	ClusterSet = "clusterset.k8s.io"
)

// ClusterProperty is one fact about a cluster. It has no Namespace.
//
// +kubebuilder:object:root=true
type ClusterProperty struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterPropertySpec `json:"spec"`
}

// ClusterPropertySpec is the fact.
type ClusterPropertySpec struct {
	Value string `json:"value"`
}

// AddToScheme registers the kind.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ClusterProperty{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
