# A policy must follow an overlay's Namespace, or it would bind nobody.
namespace:
- kind: ValidatingAdmissionPolicy
  path: spec/matchConstraints/namespaceSelector/matchLabels/kubernetes.io\/metadata.name
