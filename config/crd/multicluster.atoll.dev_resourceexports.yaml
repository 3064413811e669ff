---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: resourceexports.multicluster.atoll.dev
spec:
  group: multicluster.atoll.dev
  names:
    categories:
    - atoll
    kind: ResourceExport
    listKind: ResourceExportList
    plural: resourceexports
    shortNames:
    - rex
    singular: resourceexport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterID
      name: Cluster
      type: string
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .spec.withdrawn
      name: Withdrawn
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Refused
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ResourceExport is one thing that a member offers the set. It lives on the
          leader, and only its owner writes its spec.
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
            description: ResourceExportSpec has the one payload that fits its kind.
            properties:
              clusterID:
                description: ClusterID is the owner.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: the cluster ID 'local' is reserved
                  rule: self != 'local'
              clusterInfo:
                description: ClusterInfo is how to reach a member's Pods.
                properties:
                  gateways:
                    description: Gateways are the gateway, and then its standbys.
                      A member that offers no Tunnel has none.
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
                          description: Port is set when peers must use another port
                            than the set's, as behind a NAT.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        publicKey:
                          description: PublicKey is the WireGuard key of the Node's
                            agent.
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
                        description: Addresses are where peers dial. A member that
                          has none is outbound only.
                        items:
                          description: 'HostPort is a host name or an IP address,
                            and a port: "proxy.example.com:4873" or "[2001:db8::7]:4873".'
                          maxLength: 260
                          pattern: ^([-.a-zA-Z0-9]+|\[[:.0-9a-fA-F]+\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                          type: string
                        maxItems: 8
                        type: array
                        x-kubernetes-list-type: atomic
                      only:
                        description: Only is set if no other path can lead to the
                          member, since its Pods' addresses mean nothing elsewhere.
                        type: boolean
                      publicKeys:
                        description: PublicKeys are in PKIX form and base64, oldest
                          first. There are two during a rotation.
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
                    description: UnreachedNodes do not answer the gateway's probes.
                      Peers that need a tunnel withhold the endpoints there.
                    items:
                      description: UnreachedNode is a Node that no tunnel leads to.
                      properties:
                        name:
                          description: NodeName is the name of a Node, as another
                            member states it.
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
                type: object
              endpoints:
                description: |-
                  Shard is one EndpointSlice of one member's Service. It is flat, since the API
                  server's time for a custom resource grows with its number of fields.
                properties:
                  addressType:
                    description: AddressType represents the type of address referred
                      to by an endpoint.
                    enum:
                    - IPv4
                    - IPv6
                    type: string
                  counted:
                    description: |-
                      Counted are the endpoints whose addresses mean nothing in another cluster. Only
                      the Proxy path leads to them. They count towards the 1,000.
                    items:
                      description: CountedGroup is the endpoints of a shard that have
                        one state, without their addresses.
                      properties:
                        count:
                          format: int32
                          maximum: 1000
                          minimum: 1
                          type: integer
                        hostnames:
                          description: Hostnames are of those endpoints that have
                            one.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 1000
                          type: array
                          x-kubernetes-list-type: atomic
                        ready:
                          type: boolean
                        serving:
                          type: boolean
                        terminating:
                          type: boolean
                        zone:
                          type: string
                      required:
                      - count
                      type: object
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                  groups:
                    description: Groups have at most 1,000 endpoints together.
                    items:
                      description: EndpointGroup is the endpoints of a shard that
                        have one state.
                      properties:
                        addresses:
                          description: Addresses has an entry for each endpoint. If
                            an endpoint has several addresses, spaces separate them.
                          items:
                            maxLength: 4600
                            type: string
                          maxItems: 1000
                          type: array
                          x-kubernetes-list-type: atomic
                        hostnames:
                          description: Hostnames is empty, or has an entry for each
                            endpoint.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 1000
                          type: array
                          x-kubernetes-list-type: atomic
                        ready:
                          type: boolean
                        serving:
                          type: boolean
                        terminating:
                          type: boolean
                        unopened:
                          description: |-
                            Unopened is set while the endpoints' Node has yet to let peers in. The group
                            itself is then neither ready nor serving, so no reader can miss that.
                          properties:
                            misrouted:
                              description: Misrouted is set if none ever will, since
                                their addresses are in the Pod CIDRs of another Node.
                              type: boolean
                            node:
                              description: NodeName is the name of a Node, as another
                                member states it.
                              maxLength: 253
                              pattern: ^[-.a-z0-9]+$
                              type: string
                            ready:
                              description: Ready and Serving are for those who need
                                no tunnel.
                              type: boolean
                            serving:
                              type: boolean
                          required:
                          - node
                          type: object
                        zone:
                          type: string
                      required:
                      - addresses
                      type: object
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                  ports:
                    items:
                      description: EndpointPort represents a Port used by an EndpointSlice
                      properties:
                        appProtocol:
                          description: |-
                            The application protocol for this port.
                            This is used as a hint for implementations to offer richer behavior for protocols that they understand.
                            This field follows standard Kubernetes label syntax.
                            Valid values are either:

                            * Un-prefixed protocol names - reserved for IANA standard service names (as per
                            RFC-6335 and https://www.iana.org/assignments/service-names).

                            * Kubernetes-defined prefixed names:
                              * 'kubernetes.io/h2c' - HTTP/2 prior knowledge over cleartext as described in https://www.rfc-editor.org/rfc/rfc9113.html#name-starting-http-2-with-prior-
                              * 'kubernetes.io/ws'  - WebSocket over cleartext as described in https://www.rfc-editor.org/rfc/rfc6455
                              * 'kubernetes.io/wss' - WebSocket over TLS as described in https://www.rfc-editor.org/rfc/rfc6455

                            * Other protocols should use implementation-defined prefixed names such as
                            mycompany.com/my-custom-protocol.
                          maxLength: 317
                          type: string
                        name:
                          description: |-
                            name represents the name of this port. All ports in an EndpointSlice must have a unique name.
                            If the EndpointSlice is derived from a Kubernetes service, this corresponds to the Service.ports[].name.
                            Name must either be an empty string or pass DNS_LABEL validation:
                            * must be no more than 63 characters long.
                            * must consist of lower case alphanumeric characters or '-'.
                            * must start and end with an alphanumeric character.
                            Default is empty string.
                          maxLength: 63
                          type: string
                        port:
                          description: |-
                            port represents the port number of the endpoint.
                            If the EndpointSlice is derived from a Kubernetes service, this must be set
                            to the service's target port. EndpointSlices used for other purposes may have
                            a nil port.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                        protocol:
                          description: |-
                            protocol represents the IP protocol for this port.
                            Must be UDP, TCP, or SCTP.
                            Default is TCP.
                          maxLength: 63
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  slice:
                    description: Slice is the name of the EndpointSlice.
                    maxLength: 253
                    type: string
                required:
                - addressType
                - slice
                type: object
              kind:
                description: ResourceKind is what an export or an import carries.
                enum:
                - ClusterInfo
                - Service
                - Endpoints
                type: string
              name:
                description: DNSLabel is the name of a Namespace or a Service.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              namespace:
                description: DNSLabel is the name of a Namespace or a Service.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              service:
                description: ServiceOffer is one member's Service.
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 32768
                      type: string
                    description: Annotations are its exportedAnnotations. With the
                      labels they may have 32 KiB.
                    maxProperties: 16384
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - message: a key has at most 317 characters
                      rule: self.all(key, key.size() <= 317)
                  callers:
                    description: |-
                      Callers is set if not every member may call this one's endpoints.
                      Importers follow it, and this member enforces it.
                    properties:
                      clusters:
                        description: Clusters are the members that Rule admits.
                        items:
                          description: DNSLabel is the name of a Namespace or a Service.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        maxItems: 1000
                        type: array
                        x-kubernetes-list-type: atomic
                      rule:
                        description: Rule is the ServiceExport's annotations, for
                          people to read.
                        maxLength: 16384
                        type: string
                    type: object
                  consulAnnotations:
                    additionalProperties:
                      maxLength: 4096
                      type: string
                    description: ConsulAnnotations are the other consul.hashicorp.com/service-
                      annotations of the Service and the ServiceExport.
                    maxProperties: 128
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - message: a key has at most 317 characters
                      rule: self.all(key, key.size() <= 317)
                  consulSync:
                    description: ConsulSync says whether this member's endpoints may
                      go into Consul.
                    enum:
                    - "Off"
                    - Mistyped
                    type: string
                  exportedAt:
                    description: ExportedAt is when the ServiceExport was created.
                      It puts no export before one that the leader had first.
                    format: date-time
                    pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                    type: string
                  internalTrafficPolicy:
                    description: |-
                      ServiceInternalTrafficPolicy describes how nodes distribute service traffic they
                      receive on the ClusterIP.
                    maxLength: 63
                    type: string
                  ipFamilies:
                    items:
                      description: |-
                        IPFamily represents the IP Family (IPv4 or IPv6). This type is used
                        to express the family of an IP expressed by a type (e.g. service.spec.ipFamilies).
                      maxLength: 63
                      type: string
                    maxItems: 2
                    type: array
                    x-kubernetes-list-type: atomic
                  labels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels are the ServiceExport's exportedLabels.
                    maxProperties: 16384
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - message: a key has at most 317 characters
                      rule: self.all(key, key.size() <= 317)
                  olderExporters:
                    description: |-
                      OlderExporters are the members whose exports this one knows to be older. With
                      that, an export that the leader has lost gets its place back when it returns.
                    items:
                      description: DNSLabel is the name of a Namespace or a Service.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                  ports:
                    items:
                      description: ServicePort represents the port on which the service
                        is exposed
                      properties:
                        appProtocol:
                          description: |-
                            The application protocol for this port.
                            This is used as a hint for implementations to offer richer behavior for protocols that they understand.
                            This field follows standard Kubernetes label syntax.
                            Valid values are either:

                            * Un-prefixed protocol names - reserved for IANA standard service names (as per
                            RFC-6335 and https://www.iana.org/assignments/service-names).

                            * Kubernetes-defined prefixed names:
                              * 'kubernetes.io/h2c' - HTTP/2 over cleartext as described in https://www.rfc-editor.org/rfc/rfc7540

                            * Other protocols should use implementation-defined prefixed names such as
                            mycompany.com/my-custom-protocol.
                            Field can be enabled with ServiceAppProtocol feature gate.
                          maxLength: 317
                          type: string
                        name:
                          description: |-
                            The name of this port within the service. This must be a DNS_LABEL.
                            All ports within a ServiceSpec must have unique names. When considering
                            the endpoints for a Service, this must match the 'name' field in the
                            EndpointPort.
                            Optional if only one ServicePort is defined on this service.
                          maxLength: 63
                          type: string
                        port:
                          description: The port that will be exposed by this service.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                        protocol:
                          description: |-
                            The IP protocol for this port. Supports "TCP", "UDP", and "SCTP".
                            Default is TCP.
                          maxLength: 63
                          type: string
                      required:
                      - port
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  prefer:
                    description: Prefer is the ServiceExport's atoll.dev/prefer.
                    maxLength: 4096
                    type: string
                  proxyOnly:
                    description: ProxyOnly is set if the member's shards have no addresses.
                    type: boolean
                  sessionAffinity:
                    description: Session Affinity Type string
                    maxLength: 63
                    type: string
                  sessionAffinityConfig:
                    description: SessionAffinityConfig represents the configurations
                      of session affinity.
                    properties:
                      clientIP:
                        description: clientIP contains the configurations of Client
                          IP based session affinity.
                        properties:
                          timeoutSeconds:
                            description: |-
                              timeoutSeconds specifies the seconds of ClientIP type session sticky time.
                              The value must be >0 && <=86400(for 1 day) if ServiceAffinity == "ClientIP".
                              Default value is 10800(for 3 hours).
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                        type: object
                    type: object
                  trafficDistribution:
                    maxLength: 63
                    type: string
                  type:
                    description: ServiceImportType designates the type of a ServiceImport
                    enum:
                    - ClusterSetIP
                    - Headless
                    type: string
                  weights:
                    description: Weights is the ServiceExport's atoll.dev/weights.
                    maxLength: 4096
                    type: string
                required:
                - exportedAt
                - type
                type: object
              sourceGeneration:
                description: SourceGeneration is the generation of that object, where
                  it has one.
                format: int64
                type: integer
              sourceUID:
                description: SourceUID is the UID of the object that this was made
                  from.
                maxLength: 64
                type: string
              withdrawn:
                description: |-
                  Withdrawn is how the owner takes an export back. An export that is merely
                  deleted is not withdrawn: readers retain what they derived from it.
                type: boolean
            required:
            - clusterID
            - kind
            type: object
          status:
            description: ResourceExportStatus is empty unless the leader refuses the
              export.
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
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.kind
    served: true
    storage: true
    subresources:
      status: {}
