# The policies and the FlowSchema must follow an overlay's Namespace, or they would match no member.
namespace:
- kind: ValidatingAdmissionPolicy
  path: spec/matchConstraints/namespaceSelector/matchLabels/kubernetes.io\/metadata.name
- kind: FlowSchema
  path: spec/rules/subjects/serviceAccount/namespace
