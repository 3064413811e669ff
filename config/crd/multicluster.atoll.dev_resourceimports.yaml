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
                      required:
                      - gatewayIP
                      type: object
                    maxItems: 8
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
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
                - gateways
                type: object
              clusters:
                description: Clusters are the members whose exports were accepted
                  into this.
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
                  required:
                  - clusterID
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              kind:
                description: ResourceKind is what an export or an import carries.
                enum:
                - ClusterInfo
                type: string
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
