apiVersion: v1
kind: ServiceAccount
metadata:
  name: atoll-proxy
  namespace: atoll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: atoll-proxy
  namespace: atoll-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: atoll-proxy
subjects:
- kind: ServiceAccount
  name: atoll-proxy
  namespace: atoll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: atoll-proxy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: atoll-proxy
subjects:
- kind: ServiceAccount
  name: atoll-proxy
  namespace: atoll-system
