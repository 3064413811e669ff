---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clustersets.multicluster.atoll.dev
spec:
  group: multicluster.atoll.dev
  names:
    categories:
    - atoll
    kind: ClusterSet
    listKind: ClusterSetList
    plural: clustersets
    shortNames:
    - cset
    singular: clusterset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterID
      name: Cluster
      type: string
    - jsonPath: .spec.leader.server
      name: Leader
      type: string
    - jsonPath: .status.conditions[?(@.type=="Connected")].status
      name: Connected
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterSet makes its Namespace the leader of a set or, with spec.leader, makes
          its cluster a member. Its name is the name of the set. Of several in one
          Namespace only the oldest counts.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ClusterSetSpec is this cluster's part in the set.
            properties:
              clusterID:
                description: ClusterID is this cluster's name within the set.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: 'clusterID cannot change: leave, then join again'
                  rule: self == oldSelf
                - message: the cluster ID 'local' is reserved
                  rule: self != 'local'
              createNamespaces:
                description: CreateNamespaces lets a member create the Namespace of
                  a Service that it would import. It never deletes one.
                type: boolean
              evictAfter:
                description: |-
                  EvictAfter is how long a member may be Unreachable before its records are
                  removed: at least 1s, 24h by default.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s
                  rule: duration(self) >= duration('1s')
              excludedClusters:
                description: ExcludedClusters get no traffic from this member, not
                  even as a last resort.
                items:
                  description: DNSLabel is the name of a Namespace or a Service.
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              gatewayIPPrecedence:
                description: |-
                  GatewayIPPrecedence is which address of the gateway Node peers are given,
                  when it has both. The default is Internal.
                enum:
                - Internal
                - External
                type: string
              importNamespaces:
                description: ImportNamespaces are those into which a member imports
                  Services. Empty is all.
                items:
                  description: DNSLabel is the name of a Namespace or a Service.
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
              ingress:
                description: Ingress is what peers may connect to through a tunnel.
                  The default is Exported.
                enum:
                - Exported
                - All
                type: string
              leader:
                description: Leader is how a member reaches the leader. The leader's
                  own ClusterSet has none.
                properties:
                  ca:
                    description: CA is the PEM bundle to trust, unless the Secret
                      has one. With neither, the system's roots are trusted.
                    maxLength: 262144
                    type: string
                  namespace:
                    default: atoll-leader
                    description: Namespace is the leader's Namespace.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  projectedToken:
                    description: |-
                      ProjectedToken has the controller present its own ServiceAccount's token, for the audience
                      leader.atoll.dev, and not the Secret's. The leader's API server must trust this cluster's issuer.
                    type: boolean
                  secretName:
                    description: |-
                      SecretName is a Secret beside this ClusterSet, with the key "token". It may also have "ca.crt", and
                      "proxy-url" for an HTTP or SOCKS proxy on the way to the leader. With ProjectedToken there need be none.
                    maxLength: 253
                    minLength: 1
                    type: string
                  server:
                    description: Server is the URL of the leader's API server.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an https URL
                      rule: isURL(self) && url(self).getScheme() == 'https' && url(self).getHostname()
                        != ''
                  tlsServerName:
                    description: TLSServerName is the name to expect in the server's
                      certificate, if not the one in Server.
                    maxLength: 253
                    type: string
                required:
                - server
                type: object
                x-kubernetes-validations:
                - message: give secretName, or set projectedToken
                  rule: has(self.secretName) || (has(self.projectedToken) && self.projectedToken)
              leaseDuration:
                description: |-
                  LeaseDuration is how long a member may be silent before it is Unreachable:
                  from 1s to 1h, 30s by default. Members heartbeat every third of it.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 1h
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('1h')
              network:
                description: |-
                  Network names the network that this member's Pods are on. Members that
                  name the same one reach each other's Pods directly.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              paths:
                description: Paths are those that this member offers its peers. The
                  default is Tunnel.
                items:
                  description: Path is how the Pods of two members reach each other.
                  enum:
                  - Tunnel
                  - Proxy
                  type: string
                maxItems: 2
                type: array
                x-kubernetes-list-type: set
              podCIDRs:
                description: PodCIDRs are a member's Pod networks. By default they
                  are read from its Nodes.
                items:
                  description: CIDR is an IPv4 or IPv6 prefix.
                  maxLength: 49
                  type: string
                  x-kubernetes-validations:
                  - message: must be a CIDR, such as 10.244.0.0/16 or fd00:10::/56
                    rule: isCIDR(self)
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              proxy:
                description: ProxySettings are a member's choices for its proxy.
                properties:
                  addresses:
                    description: |-
                      Addresses are where peers dial the proxy. By default they are read from the
                      Service atoll-proxy. A member that has none is outbound only.
                    items:
                      description: 'HostPort is a host name or an IP address, and
                        a port: "proxy.example.com:4873" or "[2001:db8::7]:4873".'
                      maxLength: 260
                      pattern: ^([-.a-zA-Z0-9]+|\[[:.0-9a-fA-F]+\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              reachableCIDRs:
                description: |-
                  ReachableCIDRs are addresses outside peers' Pod CIDRs that this member's own network
                  leads to. No tunnel carries those, so a peer's endpoints there are otherwise withheld.
                items:
                  description: CIDR is an IPv4 or IPv6 prefix.
                  maxLength: 49
                  type: string
                  x-kubernetes-validations:
                  - message: must be a CIDR, such as 10.244.0.0/16 or fd00:10::/56
                    rule: isCIDR(self)
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              serviceCIDRs:
                description: |-
                  ServiceCIDRs are a member's Service networks. By default they are read from
                  the ServiceCIDR API.
                items:
                  description: CIDR is an IPv4 or IPv6 prefix.
                  maxLength: 49
                  type: string
                  x-kubernetes-validations:
                  - message: must be a CIDR, such as 10.244.0.0/16 or fd00:10::/56
                    rule: isCIDR(self)
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              tunnel:
                description: Tunnel is how gateways carry traffic between members.
                properties:
                  mode:
                    description: Mode is WireGuard by default.
                    enum:
                    - WireGuard
                    - VXLAN
                    - None
                    type: string
                  mtu:
                    description: |-
                      MTU is the largest packet that a tunnel takes, 1380 by default. The network
                      between gateways must take 80 bytes more.
                    format: int32
                    maximum: 8920
                    minimum: 1280
                    type: integer
                  port:
                    description: Port is the UDP port on which gateways listen, 4871
                      by default.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: port 4872 is taken by the tunnel within each member
                      rule: self != 4872
                type: object
            required:
            - clusterID
            type: object
            x-kubernetes-validations:
            - message: a ClusterSet cannot change between leader and member
              rule: has(self.leader) == has(oldSelf.leader)
            - message: leaseDuration, evictAfter and tunnel are set on the leader's
                ClusterSet
              rule: '!has(self.leader) || !(has(self.leaseDuration) || has(self.evictAfter)
                || has(self.tunnel))'
            - message: podCIDRs, serviceCIDRs, gatewayIPPrecedence, network, excludedClusters
                and importNamespaces are set on a member's ClusterSet, which has spec.leader
              rule: has(self.leader) || !(has(self.podCIDRs) || has(self.serviceCIDRs)
                || has(self.gatewayIPPrecedence) || has(self.network) || has(self.excludedClusters)
                || has(self.importNamespaces))
            - message: ingress and reachableCIDRs are set on a member's ClusterSet,
                which has spec.leader
              rule: has(self.leader) || !(has(self.ingress) || has(self.reachableCIDRs))
            - message: paths and proxy are set on a member's ClusterSet, which has
                spec.leader
              rule: has(self.leader) || !(has(self.paths) || has(self.proxy))
            - message: createNamespaces is set on a member's ClusterSet, which has
                spec.leader
              rule: has(self.leader) || !has(self.createNamespaces)
          status:
            description: |-
              ClusterSetStatus is, on a member, the last known state of the set. The member
              works from it while the leader is unreachable.
            properties:
              allowedPodCIDRs:
                description: AllowedPodCIDRs and Quota are the other limits on this
                  member's MemberCluster.
                items:
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              consulEmpty:
                description: ConsulEmpty is set, on the leader, while the Consul sync
                  has no instance in the catalog.
                type: boolean
              drained:
                description: Drained is set while this member is drained.
                type: boolean
              evictAfter:
                description: |-
                  EvictAfter is how long a member may be Unreachable before its records are
                  removed: at least 1s, 24h by default.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s
                  rule: duration(self) >= duration('1s')
              exportNamespaces:
                description: ExportNamespaces are those from which the leader lets
                  this member export Services. Empty is all.
                items:
                  description: DNSLabel is the name of a Namespace or a Service.
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
              leaderUID:
                description: LeaderUID is the UID of the leader's ClusterSet. A new
                  one means that the leader was rebuilt.
                type: string
              leaseDuration:
                description: |-
                  LeaseDuration is how long a member may be silent before it is Unreachable:
                  from 1s to 1h, 30s by default. Members heartbeat every third of it.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 1h
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('1h')
              memberUID:
                description: |-
                  MemberUID is the UID of the MemberCluster that has those three limits.
                  If a new one lacks any, as after a rebuild of the leader, the member puts it back.
                type: string
              pathAddedAt:
                format: date-time
                pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              paths:
                description: |-
                  Paths are those that this member offers at this moment. One that is taken out of spec.paths stays
                  until 15 seconds after PathAddedAt, so that the one which replaces it has time to come up.
                items:
                  description: Path is how the Pods of two members reach each other.
                  enum:
                  - Tunnel
                  - Proxy
                  type: string
                maxItems: 2
                type: array
                x-kubernetes-list-type: set
              peers:
                description: Peers are the other members.
                items:
                  description: Peer is the last known state of another member.
                  properties:
                    clusterID:
                      description: ClusterID names a cluster within its set. It is
                        a DNS label other than "local".
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: the cluster ID 'local' is reserved
                        rule: self != 'local'
                    drained:
                      type: boolean
                    heldUntil:
                      description: |-
                        HeldUntil is set while a rebuilt leader does not know this peer. The peer
                        is retained, in its last state, until it rejoins or until this time.
                      format: date-time
                      pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    keptLabels:
                      description: |-
                        KeptLabels are the keys of those Labels that are from before a rebuild of the leader.
                        Each holds until the new MemberCluster, which has MemberUID, has had that key.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels are those of its MemberCluster, by which
                        atoll.dev/export-to-selector selects.
                      type: object
                      x-kubernetes-map-type: atomic
                    memberUID:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    state:
                      description: MemberState is a member's state, as decided by
                        the leader.
                      enum:
                      - Pending
                      - Ready
                      - Unreachable
                      - Evicted
                      - Left
                      type: string
                  required:
                  - clusterID
                  - state
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - clusterID
                x-kubernetes-list-type: map
              podCIDRs:
                description: PodCIDRs and ServiceCIDRs are this member's own networks,
                  as configured or discovered.
                items:
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              proxy:
                description: Proxy is what this member tells its peers of its proxy.
                properties:
                  addresses:
                    description: Addresses are where peers dial. A member that has
                      none is outbound only.
                    items:
                      description: 'HostPort is a host name or an IP address, and
                        a port: "proxy.example.com:4873" or "[2001:db8::7]:4873".'
                      maxLength: 260
                      pattern: ^([-.a-zA-Z0-9]+|\[[:.0-9a-fA-F]+\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  only:
                    description: Only is set if no other path can lead to the member,
                      since its Pods' addresses mean nothing elsewhere.
                    type: boolean
                  publicKeys:
                    description: PublicKeys are in PKIX form and base64, oldest first.
                      There are two during a rotation.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 2
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              quota:
                description: |-
                  Quota bounds what one member keeps on the leader. At either limit its new exports wait. Those
                  that it has go on changing.
                properties:
                  exports:
                    description: |-
                      Exports is the most ResourceExports: one for each Service, and one for each of its EndpointSlices.
                      The default is 50,000.
                    format: int64
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                  mebibytes:
                    description: Mebibytes is the most that they hold together, as
                      JSON without managedFields. The default is 128.
                    format: int64
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                type: object
              removals:
                description: |-
                  Removals are the latest peers that this member saw removed. Each counts as Left until
                  it is admitted anew, even if a backup of the leader brings its MemberCluster back.
                items:
                  description: Removal is the end of a peer's admission, as this member
                    saw it.
                  properties:
                    admittedAt:
                      description: AdmittedAt is when the MemberCluster or its newest
                        join file was made, by the leader's clock.
                      format: date-time
                      pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    clusterID:
                      description: ClusterID names a cluster within its set. It is
                        a DNS label other than "local".
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: the cluster ID 'local' is reserved
                        rule: self != 'local'
                    removedAt:
                      description: RemovedAt is by this member's clock.
                      format: date-time
                      pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    uid:
                      description: UID is that of the MemberCluster.
                      maxLength: 64
                      type: string
                  required:
                  - admittedAt
                  - clusterID
                  - removedAt
                  - uid
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - clusterID
                x-kubernetes-list-type: map
              serviceCIDRs:
                items:
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              tunnel:
                description: Tunnel is how gateways carry traffic between members.
                properties:
                  mode:
                    description: Mode is WireGuard by default.
                    enum:
                    - WireGuard
                    - VXLAN
                    - None
                    type: string
                  mtu:
                    description: |-
                      MTU is the largest packet that a tunnel takes, 1380 by default. The network
                      between gateways must take 80 bytes more.
                    format: int32
                    maximum: 8920
                    minimum: 1280
                    type: integer
                  port:
                    description: Port is the UDP port on which gateways listen, 4871
                      by default.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: port 4872 is taken by the tunnel within each member
                      rule: self != 4872
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
