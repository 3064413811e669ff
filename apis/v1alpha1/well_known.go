package v1alpha1

// The Namespaces that Atoll uses unless it is told otherwise.
const (
	DefaultLeaderNamespace = "atoll-leader"
	DefaultMemberNamespace = "atoll-system"
)

// What users put on their own objects.
const (
	// GatewayCandidate, as a label or an annotation with the value "true", lets
	// a Node be elected as the gateway.
	GatewayCandidate = "atoll.dev/gateway"
	// AnnotationGatewayIP replaces the address at which peers reach a Node. It
	// may carry a port: "203.0.113.7:4500" or "[2001:db8::7]:4500".
	AnnotationGatewayIP = "atoll.dev/gateway-ip"
	// AnnotationExport, with the value "true", exports every Service of a Namespace, also those that come later.
	// On a Service, "false" leaves that one out.
	AnnotationExport = "atoll.dev/export"
	// AnnotationPrefer orders the clusters behind a ClusterSet IP: "local,west,*". On a
	// ServiceExport it is for the whole set; on a ServiceImport it overrides that in one member.
	AnnotationPrefer = "atoll.dev/prefer"
	// AnnotationWeights splits new connections among clusters: "east=90,west=10". It is set and overridden as
	// AnnotationPrefer is.
	AnnotationWeights = "atoll.dev/weights"
	// AnnotationGlobal, with the value "true", makes a Service's own name and ClusterIP reach the whole set. One that
	// the outside can call needs the value "external". On a ServiceImport it has Atoll create that Service.
	AnnotationGlobal = "atoll.dev/global"
	// AnnotationPodSelector, on a Service without a selector, is a label selector.
	// Each port of those Pods is then ready by itself.
	AnnotationPodSelector = "atoll.dev/pod-selector"
	// AnnotationLeasedEndpoints, with the value "true", gives a Service its LeasedEndpoints as EndpointSlices.
	AnnotationLeasedEndpoints = "atoll.dev/leased-endpoints"
)

// What Atoll puts on the objects that it writes.
const (
	// LabelManagedBy names the part of Atoll that owns an object. Atoll changes
	// and deletes no object that lacks it.
	LabelManagedBy = "atoll.dev/managed-by"
	// LabelClusterID names the member that a record on the leader belongs to.
	LabelClusterID = "atoll.dev/cluster-id"
	// LabelService names the imported Service that a derived Service or an EndpointSlice belongs to.
	LabelService = "atoll.dev/service" // LabelVerify selects the Pods of `atollctl verify`.
	LabelVerify  = "atoll.dev/verify"
	// AnnotationInherited, on a ServiceExport that Atoll keeps for a Namespace, is the rule of access that it copied.
	AnnotationInherited = "atoll.dev/inherited"
	// AnnotationByName, on such a ServiceExport, says that a user has exported it by name too.
	AnnotationByName = "atoll.dev/by-name"

	// AnnotationAgreement, on a ServiceImport and its derived Service, is what the
	// member last accepted from the leader. It works from that while the leader is unreachable.
	AnnotationAgreement = "atoll.dev/agreement"
	// AnnotationShard, on an imported EndpointSlice, names its ResourceExport.
	AnnotationShard = "atoll.dev/shard"
	// AnnotationSource, on what is derived from an export, is the UID and the generation of its source.
	AnnotationSource = "atoll.dev/source"
	// AnnotationRoutingReason, on an imported EndpointSlice, says why it gets less than all
	// traffic, or gets it only as a last resort. A slice with ordinary traffic has none.
	AnnotationRoutingReason = "atoll.dev/routing-reason"
	// AnnotationPorts, on an EndpointSlice of Atoll's, has all its ports, in JSON, while some get no traffic.
	AnnotationPorts = "atoll.dev/ports"
	// AnnotationLeftOut, on an imported EndpointSlice, counts by reason the exported endpoints that it lacks, in JSON.
	AnnotationLeftOut = "atoll.dev/left-out"
	// LabelLimited is on each imported EndpointSlice that has an AnnotationRoutingReason or an AnnotationLeftOut.
	LabelLimited = "atoll.dev/limited"
	// AnnotationProxied, on an imported EndpointSlice that lists this cluster's
	// proxies, is what the peer has behind them, in JSON.
	AnnotationProxied = "atoll.dev/proxied"
	// AnnotationSplit, on an imported EndpointSlice, has the weight with which the proxies give it traffic, in JSON.
	AnnotationSplit = "atoll.dev/split"
	// AnnotationListsProxies is on a global Service's copy of a slice that lists this cluster's proxies.
	AnnotationListsProxies = "atoll.dev/lists-proxies"
	// AnnotationDerivedService, on a ServiceImport, names its derived Service. Cilium's Gateway API support reads it.
	AnnotationDerivedService = "multicluster.kubernetes.io/derived-service"
	// AnnotationListeners, on a ServiceImport, has the ports on which this cluster's proxies listen for it, in JSON.
	AnnotationListeners = "atoll.dev/listeners"
	// LabelHeadlessService names the imported headless Service for whose
	// remote Pod a Service or an EndpointSlice provides an address.
	LabelHeadlessService = "atoll.dev/headless-service"
	// AnnotationOwnLabels and AnnotationOwnAnnotations, on a ServiceImport, list the exported
	// keys that the importing cluster has set itself. Atoll neither changes nor removes those.
	AnnotationOwnLabels      = "atoll.dev/own-labels"
	AnnotationOwnAnnotations = "atoll.dev/own-annotations"
	// AnnotationExportedPrefer, on a ServiceImport, is the AnnotationPrefer of the oldest ServiceExport.
	AnnotationExportedPrefer = "atoll.dev/exported-prefer"
	// AnnotationExportedWeights is the same for AnnotationWeights.
	AnnotationExportedWeights = "atoll.dev/exported-weights"
	// AnnotationFollowed, on a member's Lease, has the drains and the weights that the member has acted on, in JSON.
	AnnotationFollowed = "atoll.dev/followed"
	// AnnotationVouch, on a member's Lease, counts how often the member has confirmed its exports.
	AnnotationVouch = "atoll.dev/vouch"
	// AnnotationRoster, on a member's Lease, lists the exports that the member wanted at its last confirmation.
	AnnotationRoster = "atoll.dev/roster"
	// AnnotationStale, on a member's Lease, says why its exports may be out of date.
	// The Lease is not renewed meanwhile.
	AnnotationStale = "atoll.dev/stale"

	// AnnotationPublicKey, on an agent's Lease, is its Node's WireGuard key.
	AnnotationPublicKey = "atoll.dev/public-key"
	// AnnotationRoundTrips, on the Lease of the gateway's agent, is the round-trip time to each peer:
	// "east=1.2ms,north=31ms".
	AnnotationRoundTrips = "atoll.dev/round-trips"
	// AnnotationReach, on the Lease of the gateway's agent and those of its standbys, has the
	// peers and the Nodes that do not steadily answer its probes, in JSON.
	AnnotationReach = "atoll.dev/reach"
	// AnnotationLostGateway, on an agent's Lease, names the gateway's Node while that does not answer its probes.
	// The gateway's own agent sets it as it stops, if the tunnel ends with it.
	AnnotationLostGateway = "atoll.dev/lost-gateway"
	// AnnotationStubDomain, on the ConfigMap kube-dns, is the address that atollctl has entered for clusterset.local.
	AnnotationStubDomain = "atoll.dev/stub-domain"
	// AnnotationObstacle, on an agent's Lease, says why no tunnel can work with the CNI on its Node.
	// It is empty if one can, and absent if the agent cannot tell.
	AnnotationObstacle = "atoll.dev/obstacle"
	// AnnotationOpened, on an agent's Lease, has a receipt for each EndpointSlice whose endpoints on
	// that Node are open to peers. It is absent where the Node keeps peers from no Pod.
	AnnotationOpened = "atoll.dev/opened"
	// AnnotationReplica, on a proxy's Lease, has that replica's addresses, listeners and links, in JSON.
	AnnotationReplica = "atoll.dev/replica"
	// AnnotationPublishedAt is when the owner last changed a shard, in RFC 3339 and by the owner's clock.
	// Only metrics use it.
	AnnotationPublishedAt = "atoll.dev/published-at"

	// AnnotationWithdrawnAt is when the owner withdrew a ResourceExport, in
	// RFC 3339 and by the owner's clock.
	AnnotationWithdrawnAt = "atoll.dev/withdrawn-at"
	// AnnotationTokenExpiresAt, on a member's ServiceAccount, is when the token
	// of its newest join file expires.
	AnnotationTokenExpiresAt = "atoll.dev/token-expires-at"
)

// The values of LabelManagedBy.
const (
	ManagedByLeader    = "leader"
	ManagedByMember    = "member"
	ManagedByAgent     = "agent"
	ManagedByProxy     = "proxy"
	ManagedByGlobal    = "global"
	ManagedByNamespace = "namespace"
	ManagedByReadiness = "readiness"
	ManagedByRegistry  = "registry"
	ManagedByCLI       = "atollctl"
)

// Prefix begins every label and annotation of Atoll's.
const Prefix = "atoll.dev/"

// SliceManagerSuffix ends the endpointslice.kubernetes.io/managed-by of every EndpointSlice that Atoll writes.
const SliceManagerSuffix = ".atoll.dev"

// ImportedSliceManager is the endpointslice.kubernetes.io/managed-by of imported EndpointSlices.
const ImportedSliceManager = "importer.atoll.dev"

// GlobalSliceManager is the same of the copies that are attached to a global Service.
const GlobalSliceManager = "global.atoll.dev"

// The keys of the Secret that a member's ClusterSet names.
const (
	SecretKeyToken = "token"
	SecretKeyCA    = "ca.crt"
	// SecretKeyProxyURL is here, and not in the ClusterSet, since it may hold a password.
	SecretKeyProxyURL = "proxy-url"
)

// LeaderAudience is that of the projected token by which a member's controller can identify itself to the leader.
const LeaderAudience = "leader.atoll.dev"

// ClusterID names a cluster within its set. It is a DNS label other than "local".
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
// +kubebuilder:validation:XValidation:rule="self != 'local'",message="the cluster ID 'local' is reserved"
type ClusterID = string

// DNSLabel is the name of a Namespace or a Service.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type DNSLabel = string

// NodeName is the name of a Node, as another member states it.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[-.a-z0-9]+$`
type NodeName = string

// IP is an IPv4 or IPv6 address.
//
// +kubebuilder:validation:MaxLength=45
// +kubebuilder:validation:XValidation:rule="isIP(self)",message="must be an IP address, such as 192.0.2.7 or 2001:db8::7"
type IP = string

// CIDR is an IPv4 or IPv6 prefix.
//
// +kubebuilder:validation:MaxLength=49
// +kubebuilder:validation:XValidation:rule="isCIDR(self)",message="must be a CIDR, such as 10.244.0.0/16 or fd00:10::/56"
type CIDR = string

// MaxCIDRs is the most Pod CIDRs, and the most Service CIDRs, that a member may have.
const MaxCIDRs = 256
