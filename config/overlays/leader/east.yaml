# What `atollctl create membertoken east --dry-run` prints. Each member needs such a file.
apiVersion: multicluster.atoll.dev/v1alpha1
kind: MemberCluster
metadata:
  name: east
  namespace: atoll-leader
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: member-east
  namespace: atoll-leader
  labels:
    atoll.dev/cluster-id: east
    atoll.dev/managed-by: atollctl
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: member-east.renewal
  namespace: atoll-leader
  labels:
    atoll.dev/cluster-id: east
    atoll.dev/managed-by: atollctl
rules:
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: ["member-east"]
  verbs: [create]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: ["member-east"]
  verbs: [delete]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: ["member-east.join"]
  verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-east.renewal
  namespace: atoll-leader
  labels:
    atoll.dev/cluster-id: east
    atoll.dev/managed-by: atollctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: member-east.renewal
subjects:
- kind: ServiceAccount
  name: member-east
  namespace: atoll-leader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-east
  namespace: atoll-leader
  labels:
    atoll.dev/cluster-id: east
    atoll.dev/managed-by: atollctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: atoll-member-access
subjects:
- kind: ServiceAccount
  name: member-east
  namespace: atoll-leader
