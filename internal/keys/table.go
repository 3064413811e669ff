// Package keys knows each of Atoll's labels and annotations, and where it belongs. It imports no client.
//
// The controllers and atollctl ask it about an object, and hack/keypolicy makes the admission warnings from it.
package keys

import "atoll.dev/atoll/apis/v1alpha1"

// Kind is that of an object.
type Kind string

// The kinds on which users set keys.
const (
	ClusterSet    Kind = "ClusterSet"
	Namespace     Kind = "Namespace"
	Node          Kind = "Node"
	Service       Kind = "Service"
	ServiceExport Kind = "ServiceExport"
	ServiceImport Kind = "ServiceImport"
)

// Key is an annotation that users set.
type Key struct {
	Name string
	On   []Kind
	// OrLabel is set if it works as a label too.
	OrLabel bool
	// Restricts is set if an export would be open to more without it.
	Restricts bool
}

// OfUsers are the keys that users set.
var OfUsers = []Key{
	{Name: v1alpha1.AnnotationConsulPurge, On: []Kind{ClusterSet}},
	{Name: v1alpha1.AnnotationExport, On: []Kind{Namespace, Service}, Restricts: true},
	{Name: v1alpha1.AnnotationExportTo, On: []Kind{ServiceExport, Namespace}, Restricts: true},
	{Name: v1alpha1.AnnotationExportToSelector, On: []Kind{ServiceExport, Namespace}, Restricts: true},
	{Name: v1alpha1.GatewayCandidate, On: []Kind{Node}, OrLabel: true},
	{Name: v1alpha1.AnnotationGatewayIP, On: []Kind{Node}},
	{Name: v1alpha1.AnnotationGlobal, On: []Kind{Service, ServiceImport}},
	{Name: v1alpha1.AnnotationLeasedEndpoints, On: []Kind{Service}},
	{Name: v1alpha1.AnnotationPodSelector, On: []Kind{Service}},
	{Name: v1alpha1.AnnotationPrefer, On: []Kind{ServiceExport, ServiceImport}},
	{Name: v1alpha1.AnnotationWeights, On: []Kind{ServiceExport, ServiceImport}},
}

// OfAtoll are the keys that Atoll writes itself. They are no mistake anywhere.
var OfAtoll = []string{
	v1alpha1.AnnotationAdmittedAt,
	v1alpha1.AnnotationAgreement,
	v1alpha1.AnnotationByName,
	v1alpha1.AnnotationExportedPrefer,
	v1alpha1.AnnotationExportedWeights,
	v1alpha1.AnnotationFollowed,
	v1alpha1.AnnotationInherited,
	v1alpha1.AnnotationJoinFile,
	v1alpha1.AnnotationLeftOut,
	v1alpha1.AnnotationListeners,
	v1alpha1.AnnotationListsProxies,
	v1alpha1.AnnotationLostGateway,
	v1alpha1.AnnotationObstacle,
	v1alpha1.AnnotationOpened,
	v1alpha1.AnnotationOwnAnnotations,
	v1alpha1.AnnotationOwnLabels,
	v1alpha1.AnnotationPorts,
	v1alpha1.AnnotationProxied,
	v1alpha1.AnnotationPublicKey,
	v1alpha1.AnnotationPublishedAt,
	v1alpha1.AnnotationReach,
	v1alpha1.AnnotationRemovedAt,
	v1alpha1.AnnotationRemovedPeers,
	v1alpha1.AnnotationReplica,
	v1alpha1.AnnotationRoster,
	v1alpha1.AnnotationRoundTrips,
	v1alpha1.AnnotationRoutingReason,
	v1alpha1.AnnotationShard,
	v1alpha1.AnnotationSource,
	v1alpha1.AnnotationSplit,
	v1alpha1.AnnotationStale,
	v1alpha1.AnnotationStubDomain,
	v1alpha1.AnnotationTokenExpiresAt,
	v1alpha1.AnnotationUnreadable,
	v1alpha1.AnnotationVouch,
	v1alpha1.AnnotationWithdrawnAt,
	v1alpha1.LabelClusterID,
	v1alpha1.LabelHeadlessService,
	v1alpha1.LabelLimited,
	v1alpha1.LabelManagedBy,
	v1alpha1.LabelService,
	v1alpha1.LabelVerify,
}
