apiVersion: v1
kind: ServiceAccount
metadata:
  name: atoll-agent
  namespace: atoll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: atoll-agent
  namespace: atoll-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: atoll-agent
subjects:
- kind: ServiceAccount
  name: atoll-agent
  namespace: atoll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: atoll-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: atoll-agent
subjects:
- kind: ServiceAccount
  name: atoll-agent
  namespace: atoll-system
