# All agents share one account. These policies bind each to its own Node, which the token of its Pod names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: agents.atoll-system.atoll.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: atoll-system
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      resources: ["*/*"]
      operations: ["*"]
      scope: Namespaced
  matchConditions:
  - name: an-agent
    expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':atoll-agent'
  variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
  # As names.AgentLease has it.
  - name: ownLease
    expression: "size('gateway.' + variables.node) <= 253 ? 'gateway.' + variables.node : '' + variables.node"
  - name: target
    expression: >-
      request.resource.group + '/' + request.resource.resource + '/' + request.?subResource.orValue('')
  - name: isLease
    expression: variables.target == 'coordination.k8s.io/leases/'
  - name: writesLease
    expression: variables.isLease && object != null
  validations:
  - message: "an agent's token must name its Node: run the agent in a Pod, with that Pod's token"
    reason: Forbidden
    expression: variables.node != ''
  # On a deletecollection, only the old object has a name.
  - message: an agent may write only the Lease of its own Node, the status of ClusterInfoImports and its own Events
    reason: Forbidden
    expression: >-
      (variables.isLease && (oldObject != null ? oldObject : object).metadata.name == variables.ownLease) ||
      variables.target == 'multicluster.atoll.dev/clusterinfoimports/status' ||
      (variables.target == 'events.k8s.io/events/' && object != null && object.reportingController == 'atoll-agent')
  - message: an agent's Lease may name only its own Node, as its holder and as its owner
    reason: Forbidden
    expression: >-
      !variables.writesLease || (object.?spec.?holderIdentity.orValue(variables.node) == variables.node &&
      object.metadata.?ownerReferences.orValue([]).all(o, o.kind == 'Node' && o.name == variables.node))
  # Those that an administrator added must be sent back unchanged.
  - message: an agent may not set finalizers
    reason: Forbidden
    expression: >-
      object == null ||
      object.metadata.?finalizers.orValue([]) == (oldObject == null ? [] : oldObject.metadata.?finalizers.orValue([]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: agents.atoll-system.atoll.dev
spec:
  policyName: agents.atoll-system.atoll.dev
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tunnels.atoll-system.atoll.dev
spec:
  # An API server that has just started may not know the ClusterGateway yet. With Fail,
  # a dead tunnel could not be reported meanwhile. So this is apart from the policy above.
  failurePolicy: Ignore
  paramKind:
    apiVersion: multicluster.atoll.dev/v1alpha1
    kind: ClusterGateway
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: atoll-system
    resourceRules:
    - apiGroups: [multicluster.atoll.dev]
      apiVersions: ["*"]
      resources: [clusterinfoimports/status]
      operations: [UPDATE]
    - apiGroups: [events.k8s.io]
      apiVersions: ["*"]
      resources: [events]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: an-agent
    expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':atoll-agent'
  validations:
  - message: only the agent on the gateway's Node may report on the tunnels
    reason: Forbidden
    expression: params.spec.nodeName in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tunnels.atoll-system.atoll.dev
spec:
  policyName: tunnels.atoll-system.atoll.dev
  paramRef:
    name: active
    # Deny would hold for everyone, since it comes before the match condition.
    parameterNotFoundAction: Allow
  validationActions: [Deny]
