apiVersion: v1
kind: ServiceAccount
metadata:
  name: atoll-registry
  namespace: atoll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: atoll-registry
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: atoll-registry
subjects:
- kind: ServiceAccount
  name: atoll-registry
  namespace: atoll-system
---
# Bind this in a Namespace to those who register or find endpoints there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: atoll-registrant
rules:
- apiGroups: [multicluster.atoll.dev]
  resources: [leasedendpoints]
  verbs: [create, list, watch]
