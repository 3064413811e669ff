---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: atoll-leader
  namespace: atoll-leader
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - leader.atoll.dev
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
  - memberclusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - clustersets/status
  - memberclusters/status
  - resourceexports/status
  verbs:
  - update
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - resourceexports
  verbs:
  - delete
  - get
  - list
  - watch
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - resourceimports
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: atoll-member-access
  namespace: atoll-leader
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - list
  - update
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - clustersets
  - resourceimports
  verbs:
  - list
  - watch
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - memberclusters
  verbs:
  - get
  - list
  - update
  - watch
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - resourceexports
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
