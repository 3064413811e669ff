apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- account.yaml
- role.yaml
- webhook.yaml
- manifests.yaml
- policy.yaml
- annotations-policy.yaml
- keys-policy.yaml
- deployment.yaml
configurations:
- kustomizeconfig.yaml
