package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Every condition of this API is true when all is well. One that is true has
// its type as its reason; the reasons below are those for false.

// ConditionReady is on the leader's ClusterSet: its controller serves the set.
const ConditionReady = "Ready"

// ReasonDuplicate marks a ClusterSet that is ignored, because its Namespace has an older one.
const ReasonDuplicate = "Duplicate"

// ConditionConnected is on a member's ClusterSet: the leader accepts its heartbeat.
const ConditionConnected = "Connected"

// Why a member is not connected.
const (
	ReasonLeaderUnreachable = "LeaderUnreachable"
	ReasonUntrustedLeader   = "UntrustedLeader"
	ReasonInvalidSecret     = "InvalidSecret"
	ReasonAccessDenied      = "AccessDenied"
	ReasonWrongClusterSet   = "WrongClusterSet"
	ReasonClusterIDTaken    = "ClusterIDTaken"
)

// ConditionCredentialFresh is on a member's ClusterSet: neither its token nor the leader's CA expires soon.
const ConditionCredentialFresh = "CredentialFresh"

// What expires soon.
const (
	ReasonTokenExpiring = "TokenExpiring"
	ReasonCAExpiring    = "CAExpiring"
)

// ConditionPreferenceValid is on a ServiceExport or a ServiceImport, and false,
// while its list of preferred clusters is invalid.
const ConditionPreferenceValid = "PreferenceValid"

// ReasonInvalidPreference says that the list is ignored, or a cluster in it.
const ReasonInvalidPreference = "InvalidPreference"

// ConditionWeightsValid is the same for its weights.
const ConditionWeightsValid = "WeightsValid"

// ReasonInvalidWeights says that the weights are ignored, or a cluster among them.
const ReasonInvalidWeights = "InvalidWeights"

// ConditionCIDRsKnown is on a member's ClusterSet: its Pod and Service CIDRs
// are configured or were discovered.
const ConditionCIDRsKnown = "CIDRsKnown"

// Why a member's CIDRs are not known.
const (
	ReasonCIDRsNotFound = "CIDRsNotFound"
	ReasonTooManyCIDRs  = "TooManyCIDRs"
)

// ConditionGatewayReady is on a member's ClusterSet: its gateway is on a ready Node.
const ConditionGatewayReady = "GatewayReady"

// Why a member has no ready gateway.
const (
	ReasonNoCandidate  = "NoCandidate"
	ReasonNodeNotReady = "NodeNotReady"
)

// ConditionGatewayReachable is on a member's ClusterSet while agents run there: it
// has a gateway, and its Nodes reach that. While it is false, peers are withheld.
const ConditionGatewayReachable = "GatewayReachable"

// ReasonNoLocalGateway says that the member's gateway is gone.
const ReasonNoLocalGateway = "NoLocalGateway"

// ConditionNodesReached is on a ClusterGateway, and false, while a ready Node does not answer its probes.
const ConditionNodesReached = "NodesReached"

// ReasonNodeUnreached says that peers withhold the endpoints on such a Node.
const ReasonNodeUnreached = "NodeUnreached"

// ConditionCandidatesValid is on a member's ClusterSet: the gateway labels and
// annotations of all its Nodes can be understood.
const ConditionCandidatesValid = "CandidatesValid"

// ReasonInvalidCandidate says that a Node's gateway label, annotation or address is unusable.
const ReasonInvalidCandidate = "InvalidCandidate"

// ConditionPublished is on a ClusterGateway: the leader has it, and has not refused it.
const ConditionPublished = "Published"

// ConditionTunnelReady is on a ClusterInfoImport: the peer's gateway answers through
// the tunnel. It is absent where there is no tunnel, or no agent to probe it.
const ConditionTunnelReady = "TunnelReady"

// Why a tunnel is not ready.
const (
	ReasonProbeFailed      = "ProbeFailed"
	ReasonNoPublicKey      = "NoPublicKey"
	ReasonIPFamilyMismatch = "IPFamilyMismatch"
)

// ConditionGatewaysImported is on a member's ClusterSet: all of its
// ClusterInfoImports can be written.
const ConditionGatewaysImported = "GatewaysImported"

// ConditionServicesImported is on a member's ClusterSet: no ServiceImport that
// is someone else's, or is being deleted, blocks one of Atoll's.
const ConditionServicesImported = "ServicesImported"

// ConditionPropertiesPublished is on a member's ClusterSet, and false, while
// a ClusterProperty cannot be written, or someone else's says something else.
const ConditionPropertiesPublished = "PropertiesPublished"

// ConditionAllIPFamilies is on a ServiceImport, and false, while this cluster lacks one of its IP families.
const ConditionAllIPFamilies = "AllIPFamilies"

// ConditionFullyExported is on a ServiceExport, and false, while a part of it is of no use to other clusters.
const ConditionFullyExported = "FullyExported"

// What is of no use to other clusters.
const (
	ReasonKeyNotExported     = "KeyNotExported"
	ReasonLocalTrafficPolicy = "LocalTrafficPolicy"
	ReasonMisrouted          = "Misrouted"
	ReasonNoPorts            = "NoPorts"
)

// ConditionFullyImported is on a ServiceImport, and false, while it works without a part of what was exported.
const ConditionFullyImported = "FullyImported"

// Why a part is not imported. The reasons for which endpoints are withheld appear here too.
const (
	ReasonForeignAddress = "ForeignAddress"
	ReasonFieldRefused   = "FieldRefused"
	// ReasonWeightsNotFollowed says that no proxy can split the Service's traffic here.
	ReasonWeightsNotFollowed = "WeightsNotFollowed"
)

// The reasons of a Conflict, besides those of the MCS API.
const (
	ReasonPreferenceConflict = "PreferenceConflict"
	ReasonWeightsConflict    = "WeightsConflict"
	ReasonTooManyPorts       = "TooManyPorts"
)

// ConditionExportsCurrent is on a member's ClusterSet: it can read its own cluster and
// update its exports. While that is false, the condition is on its MemberCluster too.
const ConditionExportsCurrent = "ExportsCurrent"

// ReasonStale says that the member has stopped renewing its Lease, since its exports may be out of date.
const ReasonStale = "Stale"

// ReasonReservedNamespace is for a ServiceExport in kube-system or a Namespace of Atoll's.
const ReasonReservedNamespace = "ReservedNamespace"

// ConditionAccepted is on a ResourceExport that the leader refuses, and on the
// MemberCluster of a member that is left out. It is absent otherwise.
const ConditionAccepted = "Accepted"

// Why the leader refuses.
const (
	ReasonPodCIDROverlap      = "PodCIDROverlap"
	ReasonMalformed           = "Malformed"
	ReasonNamespaceNotAllowed = "NamespaceNotAllowed"
)

// ConditionConsulSynced is on the leader's ClusterSet, once a Consul sync has run: the catalog is up to date.
const ConditionConsulSynced = "ConsulSynced"

// Why the catalog is not up to date. NameTaken, Rejected and InvalidAnnotation are reasons too.
const (
	ReasonConsulUnreachable = "ConsulUnreachable"
	ReasonPermissionDenied  = "PermissionDenied"
)

// ReasonInvalidAnnotation is for an annotation of a user's that cannot be used.
const ReasonInvalidAnnotation = "InvalidAnnotation"

// ReasonNoMatchingPort is for a backend that is left out, since it lacks the port that it would be found by.
const ReasonNoMatchingPort = "NoMatchingPort"

// Why an object cannot be written. Any condition about a write may give these.
const (
	// ReasonTerminating says that the old object is being deleted, and waits for a finalizer.
	ReasonTerminating = "Terminating"
	// ReasonNameTaken says that someone else's object has the wanted name.
	ReasonNameTaken = "NameTaken"
	// ReasonRejected says that the API server does not accept the object.
	ReasonRejected = "Rejected"
)

func refusal(conditions []metav1.Condition) *metav1.Condition {
	if c := meta.FindStatusCondition(conditions, ConditionAccepted); c != nil && c.Status == metav1.ConditionFalse {
		return c
	}
	return nil
}
