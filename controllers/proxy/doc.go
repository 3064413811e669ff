// Package proxy is one replica of a member's proxy. It tells package dataplane what this
// cluster's API server says, and reports on a Lease what that has listened on and linked to.
//
// It reads only its own cluster, so links need no leader once they are known.
package proxy

// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports;serviceimports,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustersets;clusterinfoimports,verbs=list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups="",resources=secrets,resourceNames=atoll-proxy-key,verbs=list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups=coordination.k8s.io,resources=leases,verbs=get;list;watch;create;update;delete
