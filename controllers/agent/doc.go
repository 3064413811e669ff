// Package agent runs on every Node of a member, and talks only to that cluster. It has six jobs:
//
//   - datapath_linux.go keeps the kernel as package datapath plans it.
//   - openings_linux.go opens the exported endpoints to peers, and metrics_linux.go counts what is refused.
//   - prober_linux.go probes peers and Nodes, and conditions_linux.go reports what the gateway finds of each peer.
//   - cni_linux.go finds out whether a tunnel can work with the cluster's CNI.
//   - lease_linux.go keeps the agent Lease, which tells the member's controller of all that.
//   - uninstall_linux.go cleans up when Atoll is uninstalled.
package agent

// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get
// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch
// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports,verbs=list;watch
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustersets;clustergateways;clusterinfoimports,verbs=get;list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clusterinfoimports/status,verbs=update
// +kubebuilder:rbac:namespace=atoll-system,groups=coordination.k8s.io,resources=leases,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:namespace=atoll-system,groups=apps,resources=daemonsets,verbs=list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups=events.k8s.io,resources=events,verbs=create;patch
// OpenShift admits a Pod on the host's network only under this constraint.
// +kubebuilder:rbac:namespace=atoll-system,groups=security.openshift.io,resources=securitycontextconstraints,resourceNames=privileged,verbs=use

// Options say where an agent runs.
type Options struct {
	Namespace, Node string
	// StateDir is on the Node's disk.
	StateDir string
	// DaemonSet is the one that runs the agent, if any. When it goes, the agent cleans up.
	DaemonSet string
}
