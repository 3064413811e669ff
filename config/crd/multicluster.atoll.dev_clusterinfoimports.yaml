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
            description: ClusterInfoImportSpec is a peer's ClusterInfo.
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
                  required:
                  - gatewayIP
                  type: object
                maxItems: 8
                minItems: 1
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
            required:
            - clusterID
            - gateways
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
