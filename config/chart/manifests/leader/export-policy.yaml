# Refuses the exports that a member's MemberCluster does not allow: new ones past its
# quota, and any from outside its Namespaces. A member can always take an export back.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: exports.atoll-leader.atoll.dev
spec:
  # An API server that has just started may not know the MemberClusters yet. With Fail,
  # that would stop every member's endpoints. So this is apart from the members' policy.
  failurePolicy: Ignore
  paramKind:
    apiVersion: multicluster.atoll.dev/v1alpha1
    kind: MemberCluster
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: atoll-leader
    resourceRules:
    - apiGroups: [multicluster.atoll.dev]
      apiVersions: ["*"]
      resources: [resourceexports]
      operations: [CREATE, UPDATE]
  # Each write runs this once for every MemberCluster, so it must stay this cheap.
  matchConditions:
  - name: this-member
    expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':member-' + params.metadata.name
  variables:
  - name: id
    expression: params.metadata.name
  - name: allowed
    expression: params.?spec.?namespaces.orValue([])
  - name: source
    expression: object.spec.?namespace.orValue('')
  # The leader's controller counts, and sets this condition.
  - name: quotaReached
    expression: params.?status.?conditions.orValue([]).filter(c, c.type == 'WithinQuota' && c.status == 'False')
  # Forbidden, unlike Invalid, makes a member try again.
  validations:
  - reason: Forbidden
    expression: >-
      size(variables.allowed) == 0 || variables.source == '' || variables.source in variables.allowed ||
      object.spec.?withdrawn.orValue(false)
    messageExpression: >-
      variables.id + ' may not export from Namespace ' + variables.source +
      ': add it to spec.namespaces of the MemberCluster ' + variables.id + ', on the leader'
  # The ClusterInfo is known by its name, since any number of exports could claim its kind.
  - reason: Forbidden
    expression: >-
      request.operation != 'CREATE' || size(variables.quotaReached) == 0 ||
      object.metadata.name == variables.id + '.clusterinfo'
    messageExpression: "'' + variables.quotaReached[0].message"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: exports.atoll-leader.atoll.dev
spec:
  policyName: exports.atoll-leader.atoll.dev
  paramRef:
    selector: {} # All in the export's Namespace.
    parameterNotFoundAction: Allow
  validationActions: [Deny]
