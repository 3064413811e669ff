// Package agent runs on every Node of a member, and keeps its kernel as package
// datapath plans it. On a gateway candidate it also holds a Lease, and on the
// gateway it probes the peers. It talks only to its own cluster.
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
