# List this beside the member, and add Proxy to spec.paths of its ClusterSet.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- account.yaml
- role.yaml
- policy.yaml
- service.yaml
- deployment.yaml
configurations:
- kustomizeconfig.yaml
