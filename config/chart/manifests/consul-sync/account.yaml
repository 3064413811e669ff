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
---
# To ask who may read its metrics. The name has the Namespace, since a cluster may lead several sets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: consul-sync.atoll-leader.atoll.dev
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
- kind: ServiceAccount
  name: atoll-consul-sync
  namespace: atoll-leader
