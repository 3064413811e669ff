# These refuse an annotation that Atoll could not read. One that is stored already holds up no other change.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: annotations.atoll-system.atoll.dev
spec:
  # The controllers are safe without it, and no Service must wait for it.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups: [multicluster.x-k8s.io]
      apiVersions: ["*"]
      resources: [serviceexports, serviceimports]
      operations: [CREATE, UPDATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [namespaces, services]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: annotated
    expression: object.metadata.?annotations.orValue({}).exists(key, key.startsWith('atoll.dev/'))
  variables:
  - name: now
    expression: object.metadata.annotations
  - name: changed
    expression: >-
      variables.now.filter(key, key.startsWith('atoll.dev/') &&
      (oldObject == null || oldObject.metadata.?annotations[?key] != variables.now[?key]))
  - name: entries
    expression: >-
      variables.now[?'atoll.dev/export-to'].orValue('').lowerAscii().split(',').map(e, e.trim()).filter(e, e != '')
  - name: weights
    expression: >-
      variables.now[?'atoll.dev/weights'].orValue('').lowerAscii().split(',').map(e, e.trim()).filter(e, e != '')
  - name: weighted
    expression: variables.weights.map(e, e.split('=')[0].trim())
  - name: global
    expression: variables.now[?'atoll.dev/global'].orValue('false').lowerAscii().trim()
  - name: exposed
    expression: >-
      [object, oldObject].map(o, o != null && request.resource.resource == 'services' &&
      (o.spec.type in ['NodePort', 'LoadBalancer'] || size(o.spec.?externalIPs.orValue([])) > 0))
  # The parts of a regular expression for a label selector.
  - name: id
    expression: "'[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?'"
  - name: word
    expression: "'[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?'"
  - name: key
    expression: "'(' + variables.id + '([.]' + variables.id + ')*/)?' + variables.word"
  - name: value
    expression: r'\s*(' + variables.word + r')?\s*'
  - name: requirement
    expression: >-
      r'\s*(!\s*' + variables.key + '|' + variables.key + r'(\s*(==?|!=)' + variables.value + r'|\s*[<>]\s*[0-9]{1,18}|' +
      r'\s+(not)?in\s*[(]' + variables.value + '(,' + variables.value + r')*[)])?)\s*'
  validations:
  - message: >-
      atoll.dev/export-to must be cluster IDs with commas between them, as in "west, north".
      "local" admits no other cluster, "*" admits all, and "consul.sync" admits the Consul sync
    expression: >-
      !('atoll.dev/export-to' in variables.changed) ||
      size(variables.now['atoll.dev/export-to']) <= 4096 && size(variables.entries) > 0 &&
      variables.entries.all(e, e in ['*', 'consul.sync'] || e.matches('^' + variables.id + '$'))
  - message: atoll.dev/export-to-selector must be a label selector that is not empty, as in "env=prod,region in (eu,us)"
    expression: >-
      !('atoll.dev/export-to-selector' in variables.changed) ||
      size(variables.now['atoll.dev/export-to-selector']) <= 4096 &&
      variables.now['atoll.dev/export-to-selector'].matches(
      '^' + variables.requirement + '(,' + variables.requirement + ')*$')
  - message: atoll.dev/weights must give each cluster one whole number up to 999999, as in "east=90,west=10"
    expression: >-
      !('atoll.dev/weights' in variables.changed) ||
      size(variables.now['atoll.dev/weights']) <= 4096 && size(variables.weights) > 0 &&
      variables.weights.all(e, e.matches('^([*]|' + variables.id + r')\s*=\s*0*[0-9]{1,6}$')) &&
      variables.weighted.all(id, variables.weighted.indexOf(id) == variables.weighted.lastIndexOf(id))
  - message: atoll.dev/global must be true, external or false
    expression: "!('atoll.dev/global' in variables.changed) || variables.global in ['true', 'external', 'false']"
  - message: >-
      this Service would let the outside reach the Pods of other clusters.
      If that is meant, give atoll.dev/global the value external
    expression: >-
      variables.global != 'true' || !variables.exposed[0] ||
      variables.exposed[1] && !('atoll.dev/global' in variables.changed)
  - message: atoll.dev/export-to and atoll.dev/export-to-selector restrict nothing here. Put them on the ServiceExport
    expression: >-
      request.resource.resource in ['serviceexports', 'namespaces'] ||
      !variables.changed.exists(key, key in ['atoll.dev/export-to', 'atoll.dev/export-to-selector'])
  - message: >-
      on a Namespace, atoll.dev/export-to and atoll.dev/export-to-selector restrict only what atoll.dev/export=true
      exports. Set that too, or put them on the ServiceExports
    expression: >-
      request.resource.resource != 'namespaces' || 'atoll.dev/export' in variables.now ||
      !variables.changed.exists(key, key in ['atoll.dev/export-to', 'atoll.dev/export-to-selector'])
  - message: >-
      atoll.dev/export must be true or false on a Namespace, and false on a Service.
      To export one Service, create a ServiceExport
    expression: >-
      !('atoll.dev/export' in variables.changed) || variables.now['atoll.dev/export'].lowerAscii().trim() in
      (request.resource.resource == 'services' ? ['false'] : ['true', 'false'])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: annotations.atoll-system.atoll.dev
spec:
  policyName: annotations.atoll-system.atoll.dev
  validationActions: [Deny]
---
# "wset" for "west" reads well, and would cut west off. So one change may not both drop a member and name a stranger.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: callers.atoll-system.atoll.dev
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: multicluster.atoll.dev/v1alpha1
    kind: ClusterSet
  matchConstraints:
    resourceRules:
    - apiGroups: [multicluster.x-k8s.io]
      apiVersions: ["*"]
      resources: [serviceexports]
      operations: [UPDATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [namespaces]
      operations: [UPDATE]
  matchConditions:
  # The controller copies a rule that has passed on its Namespace.
  - name: not-inherited
    expression: >-
      object.metadata.?annotations[?'atoll.dev/inherited'] == oldObject.metadata.?annotations[?'atoll.dev/inherited'] ||
      !object.metadata.?annotations[?'atoll.dev/inherited'].hasValue()
  - name: was-exported
    expression: >-
      request.resource.resource != 'namespaces' || oldObject.metadata.?annotations[?'atoll.dev/export'].hasValue()
  - name: list-changes
    expression: >-
      object.metadata.?annotations[?'atoll.dev/export-to'].hasValue() &&
      object.metadata.annotations[?'atoll.dev/export-to'] != oldObject.metadata.?annotations[?'atoll.dev/export-to']
  variables:
  - name: peers
    expression: params.?status.?peers.orValue([]).map(peer, peer.clusterID)
  - name: is
    expression: object.metadata.annotations['atoll.dev/export-to'].lowerAscii().split(',').map(e, e.trim())
  - name: selects
    expression: "[object, oldObject].map(o, o.metadata.?annotations[?'atoll.dev/export-to-selector'].hasValue())"
  # A selector that is taken away may have admitted anyone.
  - name: was
    expression: >-
      (variables.selects[1] && !variables.selects[0] ? '*' :
      oldObject.metadata.?annotations[?'atoll.dev/export-to'].orValue(variables.selects[1] ? '' : '*')
      ).lowerAscii().split(',').map(e, e.trim())
  - name: strangers
    expression: >-
      variables.is.filter(e, e.matches('^[-a-z0-9]+$') &&
      !(e in variables.peers || e in variables.was || e == 'local' || e == params.spec.clusterID))
  - name: dropped
    expression: >-
      '*' in variables.is ? [] :
      variables.peers.filter(id, (id in variables.was || '*' in variables.was) && !(id in variables.is))
  validations:
  - expression: size(variables.strangers) == 0 || size(variables.dropped) == 0
    messageExpression: >-
      'atoll.dev/export-to names ' + variables.strangers[0] + ', which is no member, and no longer admits ' +
      variables.dropped[0] + '. If that is no typo, make the two changes one after the other'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: callers.atoll-system.atoll.dev
spec:
  policyName: callers.atoll-system.atoll.dev
  paramRef:
    namespace: atoll-system
    selector: {}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
