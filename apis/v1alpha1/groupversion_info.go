package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "multicluster.atoll.dev", Version: "v1alpha1"}

// AddToScheme registers the kinds of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ClusterSet{}, &ClusterSetList{},
		&MemberCluster{}, &MemberClusterList{},
		&ClusterGateway{}, &ClusterGatewayList{},
		&ResourceExport{}, &ResourceExportList{},
		&ResourceImport{}, &ResourceImportList{},
		&ClusterInfoImport{}, &ClusterInfoImportList{},
		&LeasedEndpoint{}, &LeasedEndpointList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
