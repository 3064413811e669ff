---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: memberclusters.multicluster.atoll.dev
spec:
  group: multicluster.atoll.dev
  names:
    categories:
    - atoll
    kind: MemberCluster
    listKind: MemberClusterList
    plural: memberclusters
    shortNames:
    - member
    - members
    singular: membercluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .spec.drained
      name: Drained
      type: boolean
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          MemberCluster admits a cluster to the set. It lives on the leader and is
          named by the cluster ID.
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
            description: MemberClusterSpec is written by the leader's administrator.
            properties:
              allowedPodCIDRs:
                description: AllowedPodCIDRs bound the Pod CIDRs that the member may
                  claim. Empty is any that no other member holds.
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
              drained:
                description: Drained takes ClusterSet IP traffic off the member, except
                  as a last resort.
                type: boolean
              namespaces:
                description: Namespaces are those from which the member may export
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
            type: object
          status:
            default: {}
            description: MemberClusterStatus is written by the leader's controller.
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
              grant:
                description: |-
                  Grant is what one member holds, and no other can take. Each part is held until the
                  member claims something else in its place, or has Left or is Evicted.
                properties:
                  gatewayIP:
                    description: 'GatewayIP and Port are held together: members behind
                      one NAT share an address.'
                    maxLength: 45
                    type: string
                    x-kubernetes-validations:
                    - message: must be an IP address, such as 192.0.2.7 or 2001:db8::7
                      rule: isIP(self)
                  podCIDRs:
                    description: PodCIDRs are the ranges that peers route to the member.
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
                  port:
                    description: Port is absent for the set's own.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  publicKey:
                    description: PublicKey is the gateway's WireGuard key.
                    maxLength: 44
                    type: string
                type: object
              joinedAt:
                description: JoinedAt is when the leader saw the member's first heartbeat.
                format: date-time
                pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              since:
                description: Since is when the member entered its state. Eviction
                  is counted from it.
                format: date-time
                pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              state:
                default: Pending
                description: MemberState is a member's state, as decided by the leader.
                enum:
                - Pending
                - Ready
                - Unreachable
                - Evicted
                - Left
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'the name is a cluster ID: a DNS label other than ''local'''
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
            && self.metadata.name != 'local'
    served: true
    storage: true
    subresources:
      status: {}
