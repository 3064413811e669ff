# Make the TLS Secret atoll-registry-tls apart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- account.yaml
- role.yaml
- service.yaml
- deployment.yaml
