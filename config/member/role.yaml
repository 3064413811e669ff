---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: atoll-member
rules:
- apiGroups:
  - ""
  resources:
  - endpoints
  verbs:
  - delete
  - get
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - create
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - services/finalizers
  verbs:
  - update
- apiGroups:
  - about.k8s.io
  resources:
  - clusterproperties
  verbs:
  - create
- apiGroups:
  - about.k8s.io
  resourceNames:
  - cluster.clusterset.k8s.io
  - clusterset.k8s.io
  resources:
  - clusterproperties
  verbs:
  - delete
  - get
  - update
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - atoll-webhook
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices/restricted
  verbs:
  - create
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
  - leasedendpoints
  verbs:
  - delete
  - get
  - list
  - watch
- apiGroups:
  - multicluster.x-k8s.io
  resources:
  - serviceexports
  - serviceimports
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - multicluster.x-k8s.io
  resources:
  - serviceexports/status
  - serviceimports/status
  verbs:
  - update
- apiGroups:
  - networking.k8s.io
  resources:
  - servicecidrs
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: atoll-member
  namespace: atoll-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - atoll-exclusions
  resources:
  - configmaps
  verbs:
  - delete
  - get
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - ""
  resourceNames:
  - atoll-join
  - atoll-renewed-token
  resources:
  - secrets
  verbs:
  - delete
- apiGroups:
  - ""
  resourceNames:
  - atoll-webhook
  resources:
  - secrets
  verbs:
  - update
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - member.atoll.dev
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - clustergateways
  - clusterinfoimports
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - clustergateways/status
  - clusterinfoimports/status
  - clustersets/status
  verbs:
  - update
- apiGroups:
  - multicluster.atoll.dev
  resources:
  - clustersets
  verbs:
  - delete
  - get
  - list
  - watch
