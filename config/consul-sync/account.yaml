apiVersion: v1
kind: ServiceAccount
metadata:
  name: atoll-consul-sync
  namespace: atoll-leader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: atoll-consul-sync
  namespace: atoll-leader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: atoll-consul-sync
subjects:
- kind: ServiceAccount
  name: atoll-consul-sync
  namespace: atoll-leader
