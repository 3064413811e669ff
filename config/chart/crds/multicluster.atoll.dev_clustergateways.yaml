---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clustergateways.multicluster.atoll.dev
spec:
  group: multicluster.atoll.dev
  names:
    categories:
    - atoll
    kind: ClusterGateway
    listKind: ClusterGatewayList
    plural: clustergateways
    shortNames:
    - cgw
    singular: clustergateway
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .spec.gatewayIP
      name: Gateway IP
      type: string
    - jsonPath: .spec.port
      name: Port
      priority: 1
      type: integer
    - jsonPath: .spec.internalIP
      name: Internal IP
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Published")].status
      name: Published
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterGateway is the Node through which peers reach this member. There is at
          most one, named "active"; a failover updates it in place.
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
            description: ClusterGatewaySpec is the elected Node and its addresses.
            properties:
              gatewayIP:
                description: IP is an IPv4 or IPv6 address.
                maxLength: 45
                type: string
                x-kubernetes-validations:
                - message: must be an IP address, such as 192.0.2.7 or 2001:db8::7
                  rule: isIP(self)
              internalIP:
                description: InternalIP is where the cluster's other Nodes reach the
                  gateway.
                maxLength: 45
                type: string
                x-kubernetes-validations:
                - message: must be an IP address, such as 192.0.2.7 or 2001:db8::7
                  rule: isIP(self)
              nodeName:
                maxLength: 253
                minLength: 1
                type: string
              port:
                description: Port is set when peers must use another port than the
                  set's, as behind a NAT.
                format: int32
                maximum: 65535
                minimum: 1
                type: integer
              publicKey:
                description: PublicKey is the WireGuard key of the Node's agent.
                maxLength: 44
                pattern: ^[A-Za-z0-9+/]{43}=$
                type: string
              standbys:
                description: |-
                  Standbys are the candidates that are next in line. Peers answer their probes, so that a
                  gateway which is cut off can be told from a peer that is down.
                items:
                  description: Standby is a Node that could be the gateway, and where
                    peers would reach it.
                  properties:
                    gatewayIP:
                      description: IP is an IPv4 or IPv6 address.
                      maxLength: 45
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IP address, such as 192.0.2.7 or 2001:db8::7
                        rule: isIP(self)
                    nodeName:
                      maxLength: 253
                      minLength: 1
                      type: string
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
                  - nodeName
                  type: object
                maxItems: 7
                type: array
                x-kubernetes-list-type: atomic
            required:
            - gatewayIP
            - nodeName
            type: object
          status:
            description: ClusterGatewayStatus tells whether peers know of the gateway,
              and which Nodes it cannot reach.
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
              unreachedNodes:
                description: UnreachedNodes do not answer the gateway's probes. Their
                  endpoints are withheld from peers.
                items:
                  maxLength: 253
                  type: string
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
