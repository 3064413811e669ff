// Package agent runs on every Node of a member, and talks only to that cluster. It has four jobs:
//
//   - datapath_linux.go keeps the kernel as package datapath plans it.
//   - lease_linux.go renews the agent Lease of a gateway candidate, which package election reads.
//   - prober_linux.go pings the peers from the gateway, and conditions_linux.go reports the result as TunnelReady.
//   - uninstall_linux.go cleans up when Atoll is uninstalled.
package agent

// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustersets;clustergateways;clusterinfoimports,verbs=get;list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clusterinfoimports/status,verbs=update
// +kubebuilder:rbac:namespace=atoll-system,groups=coordination.k8s.io,resources=leases,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:namespace=atoll-system,groups=apps,resources=daemonsets,verbs=list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups=events.k8s.io,resources=events,verbs=create;patch

// Options say where an agent runs.
type Options struct {
	Namespace, Node string
	// StateDir is on the Node's disk.
	StateDir string
	// DaemonSet is the one that runs the agent, if any. When it goes, the agent cleans up.
	DaemonSet string
}
