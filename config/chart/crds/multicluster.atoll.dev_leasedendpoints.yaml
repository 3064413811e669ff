---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: leasedendpoints.multicluster.atoll.dev
spec:
  group: multicluster.atoll.dev
  names:
    categories:
    - atoll
    kind: LeasedEndpoint
    listKind: LeasedEndpointList
    plural: leasedendpoints
    shortNames:
    - lep
    singular: leasedendpoint
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.service
      name: Service
      type: string
    - jsonPath: .spec.addresses
      name: Addresses
      type: string
    - jsonPath: .spec.expiresAt
      name: Expires
      type: string
    - jsonPath: .spec.owner
      name: Owner
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LeasedEndpoint is a backend of a Service that no selector can find, such as a
          VM. It is deleted when it expires, so its owner must keep renewing it.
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
            description: LeasedEndpointSpec is where a backend is, and until when.
            properties:
              addresses:
                items:
                  description: IP is an IPv4 or IPv6 address.
                  maxLength: 45
                  type: string
                  x-kubernetes-validations:
                  - message: must be an IP address, such as 192.0.2.7 or 2001:db8::7
                    rule: isIP(self)
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: must not be loopback, link-local, multicast or unspecified
                  rule: self.all(a, !isIP(a) || ip(a).isGlobalUnicast())
              expiresAt:
                description: ExpiresAt is a time such as 2030-01-02T15:04:05Z, at
                  most an hour ahead.
                format: date-time
                pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                type: string
              holders:
                description: |-
                  Holders are the processes that renew the record through the registry, oldest
                  first. The newest decides its content, and the last to unregister removes it.
                items:
                  description: LeaseHolder is one process that renews a record.
                  properties:
                    expiresAt:
                      description: ExpiresAt is when it no longer counts, unless it
                        renews.
                      format: date-time
                      pattern: ^[1-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    id:
                      description: ID is what the process calls itself, if anything.
                      maxLength: 64
                      type: string
                  required:
                  - expiresAt
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              owner:
                description: Owner is the user who alone may renew or remove the record
                  through the registry.
                maxLength: 512
                type: string
              ports:
                description: Ports are matched with the Service's by name and protocol.
                  With none, the Service's target ports are used.
                items:
                  description: LeasedPort is a port on which a backend listens.
                  properties:
                    name:
                      default: ""
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                      type: string
                    port:
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    protocol:
                      default: TCP
                      description: Protocol defines network protocols supported for
                        things like container ports.
                      enum:
                      - TCP
                      - UDP
                      - SCTP
                      type: string
                  required:
                  - port
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              service:
                description: |-
                  Service is in the same Namespace. It gets its records as EndpointSlices
                  if it is annotated atoll.dev/leased-endpoints=true.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              ttlSeconds:
                description: |-
                  TTLSeconds is set by the registry. A record that has it expires when it has not changed
                  for that long, in time in which it could have been renewed. ExpiresAt is then only a forecast.
                format: int32
                maximum: 3600
                minimum: 2
                type: integer
            required:
            - addresses
            - expiresAt
            - service
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
