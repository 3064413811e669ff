---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: atoll-consul-sync
  namespace: atoll-leader
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - list
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - consul-sync.atoll.dev
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - clustersets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - clustersets/status
  verbs:
  - update
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - memberclusters
  - resourceexports
  - resourceimports
  verbs:
  - list
  - watch
