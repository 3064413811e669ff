# A member with DNS and both paths. Apply ../../crd and ../../mcs first, and make the Secret atoll-join apart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../member
- ../../proxy
- ../../dns
- clusterset.yaml
components:
- ../../agent
images:
- name: atoll
  newName: localhost/atoll
  newTag: dev
