# A leader, its set, and one member that may join. Apply ../../crd first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../leader
- clusterset.yaml
- east.yaml
images:
- name: atoll
  newName: localhost/atoll
  newTag: dev
