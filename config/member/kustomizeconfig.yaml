# A policy's parameters must follow an overlay's Namespace.
namespace:
- kind: ValidatingAdmissionPolicyBinding
  path: spec/paramRef/namespace
