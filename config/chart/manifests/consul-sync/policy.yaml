# RBAC cannot limit a create to one name. Without this, the sync could take the Lease of a member that has none yet.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: consul-sync.atoll-leader.atoll.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: atoll-leader
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: ["*"]
      resources: [leases]
      operations: [CREATE]
  matchConditions:
  - name: the-sync
    expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':atoll-consul-sync'
  validations:
  - message: the Consul sync may create only its own Lease
    reason: Forbidden
    expression: object.metadata.name == 'consul-sync.atoll.dev'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: consul-sync.atoll-leader.atoll.dev
spec:
  policyName: consul-sync.atoll-leader.atoll.dev
  validationActions: [Deny]
