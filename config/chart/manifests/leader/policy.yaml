# RBAC lets every member write Leases and ResourceExports. This policy binds each
# to its own. It runs inside the API server, so it holds while the controller is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: members.atoll-leader.atoll.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: atoll-leader
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      resources: ["*/*"]
      operations: ["*"]
      scope: Namespaced
  matchConditions:
  - name: a-member
    expression: request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':member-')
  variables:
  - name: id
    expression: request.userInfo.username.substring(size('system:serviceaccount:' + request.namespace + ':member-'))
  - name: target
    expression: >-
      request.resource.group + '/' + request.resource.resource + '/' + request.?subResource.orValue('')
  - name: isExport
    expression: variables.target == 'multicluster.atoll.dev/resourceexports/'
  - name: isLease
    expression: variables.target == 'coordination.k8s.io/leases/'
  - name: isMemberCluster
    expression: variables.target == 'multicluster.atoll.dev/memberclusters/' && request.operation == 'UPDATE'
  - name: isToken
    expression: variables.target == '/serviceaccounts/token'
  # The old object is bound by its name, since a label could have been taken off.
  # On a deletecollection, only it has a name.
  - name: recordName
    expression: "variables.isToken ? request.name : (oldObject != null ? oldObject : object).metadata.name"
  - name: writes
    expression: object != null && (variables.isExport || variables.isLease)
  # A member ends its join file's token when it joins, and its own when it leaves.
  - name: endsOwnToken
    expression: >-
      request.operation == 'DELETE' && (
      (variables.target == '/secrets/' && variables.recordName == 'member-' + variables.id + '.join') ||
      (variables.target == '/serviceaccounts/' && variables.recordName == 'member-' + variables.id))
  validations:
  - message: a member may write only its own Lease and ResourceExports, and renew or end its own token
    reason: Forbidden
    expression: >-
      (variables.isExport && variables.recordName.startsWith(variables.id + '.')) ||
      ((variables.isLease || variables.isMemberCluster) && variables.recordName == variables.id) ||
      variables.endsOwnToken ||
      (variables.isToken && variables.recordName == 'member-' + variables.id)
  - message: the label atoll.dev/cluster-id and spec.clusterID must be the member's own ID
    reason: Forbidden
    expression: >-
      !variables.writes || (object.metadata.?labels[?'atoll.dev/cluster-id'].orValue('') == variables.id &&
      (variables.isLease || object.spec.clusterID == variables.id))
  # Those that an administrator added must be sent back unchanged.
  - message: a member may not set finalizers or owner references
    reason: Forbidden
    expression: >-
      !variables.writes ||
      (object.metadata.?finalizers.orValue([]) == (oldObject == null ? [] : oldObject.metadata.?finalizers.orValue([])) &&
      object.metadata.?ownerReferences.orValue([]) == (oldObject == null ? [] : oldObject.metadata.?ownerReferences.orValue([])))
  # That is how its limits outlast a rebuild of the leader. The two numbers are the default quota.
  - message: a member may only give its MemberCluster a limit that it lacks
    reason: Forbidden
    expression: >-
      !variables.isMemberCluster || (
      ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(f,
      dyn(object.metadata)[?f] == dyn(oldObject.metadata)[?f]) &&
      ['namespaces', 'allowedPodCIDRs'].all(f,
      size(oldObject.?spec[?f].orValue([])) == 0 || object.?spec[?f] == oldObject.?spec[?f]) &&
      object.?spec.?drained.orValue(false) == oldObject.?spec.?drained.orValue(false) &&
      object.?spec.?quota.?exports.orValue(50000) <= oldObject.?spec.?quota.?exports.orValue(50000) &&
      object.?spec.?quota.?mebibytes.orValue(128) <= oldObject.?spec.?quota.?mebibytes.orValue(128))
  - message: a member may ask for a token of at most 7 days
    reason: Forbidden
    expression: "!variables.isToken || object.spec.expirationSeconds <= 604800"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: members.atoll-leader.atoll.dev
spec:
  policyName: members.atoll-leader.atoll.dev
  validationActions: [Deny]
