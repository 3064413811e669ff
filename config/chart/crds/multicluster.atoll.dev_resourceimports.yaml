---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: resourceimports.multicluster.atoll.dev
spec:
  group: multicluster.atoll.dev
  names:
    categories:
    - atoll
    kind: ResourceImport
    listKind: ResourceImportList
    plural: resourceimports
    shortNames:
    - rim
    singular: resourceimport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ResourceImport is what the set agrees on. The leader's controller derives it
          from ResourceExports, and members copy it.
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
            description: ResourceImportSpec has the one payload that fits its kind.
            properties:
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
              clusters:
                description: Clusters are the members whose exports were accepted
                  into this, oldest export first.
                items:
                  description: Contributor is one member's part in a ResourceImport.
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
                    consulSync:
                      description: ConsulSync says whether the member's endpoints
                        may go into Consul.
                      enum:
                      - "Off"
                      - Mistyped
                      type: string
                    exportGeneration:
                      format: int64
                      type: integer
                    exportUID:
                      description: ExportUID and ExportGeneration are the version
                        of the ResourceExport that was merged.
                      type: string
                    ports:
                      additionalProperties:
                        type: string
                      description: |-
                        Ports maps the name of each port of the member's Service to its name in the
                        import. A port that lost a conflict is absent, and gets no traffic.
                      maxProperties: 100
                      type: object
                      x-kubernetes-map-type: atomic
                  required:
                  - clusterID
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              conflicts:
                items:
                  description: Conflict is a way in which the exports of a Service
                    disagree.
                  properties:
                    message:
                      maxLength: 1024
                      type: string
                    reason:
                      description: Reason is one of the MCS API's, such as PortConflict.
                      maxLength: 64
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              consulAnnotations:
                additionalProperties:
                  maxLength: 4096
                  type: string
                description: ConsulAnnotations are the oldest export's.
                maxProperties: 128
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: a key has at most 317 characters
                  rule: self.all(key, key.size() <= 317)
              kind:
                description: ResourceKind is what an export or an import carries.
                enum:
                - ClusterInfo
                - Service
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
              seen:
                description: Seen are the exports of a Service that the leader has
                  seen, oldest first. One that is absent keeps its place.
                items:
                  description: Exporter is one member's ServiceExport.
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
                    sourceUID:
                      description: SourceUID is the UID of the ServiceExport. A new
                        one does not inherit the place of the old.
                      type: string
                  required:
                  - clusterID
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              service:
                description: ServiceInfo is what a ServiceImport is made from.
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
                - type
                type: object
              withoutGateway:
                description: |-
                  WithoutGateway takes the place of ClusterInfo for a member that has no gateway.
                  A member that knows only tunnels does not see it, and so builds none.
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
            required:
            - clusters
            - kind
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.kind
    served: true
    storage: true
    subresources: {}
