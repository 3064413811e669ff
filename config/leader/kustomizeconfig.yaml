# The policy must follow an overlay's Namespace, or it would bind no member.
namespace:
- kind: ValidatingAdmissionPolicy
  path: spec/matchConstraints/namespaceSelector/matchLabels/kubernetes.io\/metadata.name
