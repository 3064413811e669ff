# List this under `components`, beside the member. The agent needs the host's network, which its Namespace must allow.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- account.yaml
- role.yaml
- policy.yaml
- quota.yaml
- daemonset.yaml
configurations:
- kustomizeconfig.yaml
patches:
- target: {kind: Namespace}
  patch: '[{"op": "replace", "path": "/metadata/labels/pod-security.kubernetes.io~1enforce", "value": "privileged"}]'
