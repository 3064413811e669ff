---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterinfoimports.multicluster.atoll.dev
spec:
  group: multicluster.atoll.dev
  names:
    categories:
    - atoll
    kind: ClusterInfoImport
    listKind: ClusterInfoImportList
    plural: clusterinfoimports
    shortNames:
    - cii
    singular: clusterinfoimport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.path
      name: Path
      type: string
    - jsonPath: .spec.gateways[0].gatewayIP
      name: Gateway IP
      type: string
    - jsonPath: .spec.podCIDRs
      name: Pod CIDRs
      type: string
    - jsonPath: .spec.serviceCIDRs
      name: Service CIDRs
      priority: 1
      type: string
    - jsonPath: .spec.network
      name: Network
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="TunnelReady")].status
      name: Tunnel
      type: string
    - jsonPath: .status.conditions[?(@.type=="ProxyReady")].status
      name: Proxy
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterInfoImport tells a member how to reach the Pods of a peer. It is named
          by the peer's cluster ID.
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
            description: ClusterInfoImportSpec is as much of a peer's ClusterInfo
              as this member can use.
            properties:
              clusterID:
                description: ClusterID names a cluster within its set. It is a DNS
                  label other than "local".
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: the cluster ID 'local' is reserved
                  rule: self != 'local'
              gateways:
                description: Gateways are the gateway, and then its standbys. A member
                  that offers no Tunnel has none.
                items:
                  description: Gateway is where peers reach a member.
                  properties:
                    gatewayIP:
                      description: IP is an IPv4 or IPv6 address.
                      maxLength: 45
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IP address, such as 192.0.2.7 or 2001:db8::7
                        rule: isIP(self)
                    port:
                      description: Port is set when peers must use another port than
                        the set's, as behind a NAT.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    publicKey:
                      description: PublicKey is the WireGuard key of the Node's agent.
                      maxLength: 44
                      pattern: ^[A-Za-z0-9+/]{43}=$
                      type: string
                  required:
                  - gatewayIP
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              network:
                description: Network is the member's spec.network.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              podCIDRs:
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
                description: Proxy is set if the member offers the Proxy path.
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
              serviceCIDRs:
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
              unreachedNodes:
                description: UnreachedNodes do not answer the gateway's probes. Peers
                  that need a tunnel withhold the endpoints there.
                items:
                  description: UnreachedNode is a Node that no tunnel leads to.
                  properties:
                    name:
                      description: NodeName is the name of a Node, as another member
                        states it.
                      maxLength: 253
                      pattern: ^[-.a-z0-9]+$
                      type: string
                    podCIDRs:
                      items:
                        description: CIDR is an IPv4 or IPv6 prefix.
                        maxLength: 49
                        type: string
                        x-kubernetes-validations:
                        - message: must be a CIDR, such as 10.244.0.0/16 or fd00:10::/56
                          rule: isCIDR(self)
                      maxItems: 2
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  - podCIDRs
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusterID
            type: object
          status:
            description: ClusterInfoImportStatus is the path to the peer, and its
              health.
            properties:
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
              gatewayMove:
                description: GatewayMove is set while one of the peer's standbys has
                  taken over, and the leader has yet to tell of that.
                properties:
                  from:
                    description: From is the address and port of the first of spec.gateways.
                      The move ends when that changes.
                    maxLength: 64
                    type: string
                  to:
                    description: To is the address and port of the standby to which
                      the tunnel now leads.
                    maxLength: 64
                    type: string
                required:
                - from
                - to
                type: object
              path:
                description: 'Path is the best that both members offer: Direct, Tunnel,
                  Proxy or None.'
                maxLength: 32
                type: string
              pathReason:
                description: PathReason says why no better path serves.
                maxLength: 1024
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
