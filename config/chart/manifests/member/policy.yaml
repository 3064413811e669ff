# These hold a LeasedEndpoint to the registry's limits, on every way in. What is stored already may be renewed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: records.atoll-system.atoll.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [multicluster.atoll.dev]
      apiVersions: ["*"]
      resources: [leasedendpoints]
      operations: [CREATE, UPDATE]
  variables:
  - name: owner
    expression: object.spec.?owner.orValue('')
  # Whoever may update records, as the registry does, could change the owner or renew for ever anyway.
  - name: mayUpdate
    expression: oldObject != null || authorizer.requestResource.check('update').allowed()
  # A record with a TTL does not expire by expiresAt, so the registry's clock may be wrong.
  - name: timedByClock
    expression: >-
      !variables.mayUpdate || !has(object.spec.ttlSeconds) &&
      (oldObject == null || has(oldObject.spec.ttlSeconds) || object.spec.expiresAt != oldObject.spec.expiresAt)
  # CEL has no clock. The API server has just written the time into one of these.
  - name: writtenAt
    expression: >-
      [dyn(object.metadata).creationTimestamp] + (oldObject == null ? [] :
      dyn(object.metadata).?managedFields.orValue([]).filter(f, has(f.time)).map(f, f.time))
  validations:
  # Five minutes more are for clocks that differ.
  - message: spec.expiresAt may be at most an hour ahead. Renew the record, or write an EndpointSlice for a fixed backend
    expression: >-
      !variables.timedByClock ||
      variables.writtenAt.exists(t, timestamp(object.spec.expiresAt) <= timestamp(t) + duration('65m'))
  - messageExpression: "'spec.owner must be empty, or ' + request.userInfo.username"
    expression: variables.owner in ['', request.userInfo.username] || variables.mayUpdate
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: records.atoll-system.atoll.dev
spec:
  policyName: records.atoll-system.atoll.dev
  validationActions: [Deny]
---
# Before Kubernetes 1.33 there is no ServiceCIDR, and the next policy takes the place of this.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: records-in-services.atoll-system.atoll.dev
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: networking.k8s.io/v1
    kind: ServiceCIDR
  matchConstraints:
    resourceRules:
    - apiGroups: [multicluster.atoll.dev]
      apiVersions: ["*"]
      resources: [leasedendpoints]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: new-addresses
    expression: oldObject == null || object.spec.addresses != oldObject.spec.addresses
  validations:
  - message: an address lies in this cluster's Service range, where no backend can be
    expression: "!params.spec.cidrs.exists(c, object.spec.addresses.exists(a, cidr(c).containsIP(a)))"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: records-in-services.atoll-system.atoll.dev
spec:
  policyName: records-in-services.atoll-system.atoll.dev
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
---
# An API server that has just started may not know these parameters yet. With Fail, no record could be renewed meanwhile.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: records-in-own-ranges.atoll-system.atoll.dev
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: multicluster.atoll.dev/v1alpha1
    kind: ClusterSet
  matchConstraints:
    resourceRules:
    - apiGroups: [multicluster.atoll.dev]
      apiVersions: ["*"]
      resources: [leasedendpoints]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: new-addresses
    expression: oldObject == null || object.spec.addresses != oldObject.spec.addresses
  validations:
  - message: an address lies in this cluster's Service range, where no backend can be
    expression: "!params.?status.?serviceCIDRs.orValue([]).exists(c, object.spec.addresses.exists(a, cidr(c).containsIP(a)))"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: records-in-own-ranges.atoll-system.atoll.dev
spec:
  policyName: records-in-own-ranges.atoll-system.atoll.dev
  paramRef:
    namespace: atoll-system
    selector: {}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: records-in-peers.atoll-system.atoll.dev
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: multicluster.atoll.dev/v1alpha1
    kind: ClusterInfoImport
  matchConstraints:
    resourceRules:
    - apiGroups: [multicluster.atoll.dev]
      apiVersions: ["*"]
      resources: [leasedendpoints]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: new-addresses
    expression: oldObject == null || object.spec.addresses != oldObject.spec.addresses
  validations:
  - messageExpression: "'an address lies in the Pod range of the member ' + params.metadata.name"
    expression: "!params.spec.?podCIDRs.orValue([]).exists(c, object.spec.addresses.exists(a, cidr(c).containsIP(a)))"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: records-in-peers.atoll-system.atoll.dev
spec:
  policyName: records-in-peers.atoll-system.atoll.dev
  paramRef:
    namespace: atoll-system
    selector: {}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
