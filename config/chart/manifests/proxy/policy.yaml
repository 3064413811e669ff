# The proxy faces other clusters, and its role cannot name the Leases of Pods that do not exist yet.
# So this keeps it from those of the election and of the agents.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: proxies.atoll-system.atoll.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: atoll-system
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: ["*"]
      resources: [leases]
      operations: ["*"]
  matchConditions:
  - name: a-proxy
    expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':atoll-proxy'
  validations:
  - message: a proxy may write only the Leases whose names begin with "proxy."
    reason: Forbidden
    expression: >-
      (oldObject != null ? oldObject : object).metadata.name.startsWith('proxy.')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: proxies.atoll-system.atoll.dev
spec:
  policyName: proxies.atoll-system.atoll.dev
  validationActions: [Deny]
