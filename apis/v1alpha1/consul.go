package v1alpha1

// The annotations of consul-k8s, which the Consul sync reads.
const (
	// ConsulAnnotationPrefix begins each of them.
	ConsulAnnotationPrefix = "consul.hashicorp.com/service-"
	// AnnotationConsulSync, if false, keeps a cluster's endpoints of a Service out of Consul.
	AnnotationConsulSync = ConsulAnnotationPrefix + "sync"
)

// AnnotationConsulPurge on the leader's ClusterSet has the sync remove all its entries and register none.
const AnnotationConsulPurge = "atoll.dev/consul-purge"

// ReasonPurged says that the sync has followed AnnotationConsulPurge.
const ReasonPurged = "Purged"

// ConsulSync is what all of one cluster's service-sync annotations of a Service come to. Empty is yes.
//
// +kubebuilder:validation:Enum=Off;Mistyped
type ConsulSync string

// The values of ConsulSync.
const (
	ConsulSyncOff      ConsulSync = "Off"
	ConsulSyncMistyped ConsulSync = "Mistyped"
)
