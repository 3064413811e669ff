{{- with .Values.clusterSet }}
apiVersion: multicluster.atoll.dev/v1alpha1
kind: ClusterSet
metadata:
  name: {{ quote .name }}
  namespace: {{ quote $.Release.Namespace }}
spec: {{ toJson .spec }}
{{- end }}
{{- range $id, $spec := .Values.members }}
---
apiVersion: multicluster.atoll.dev/v1alpha1
kind: MemberCluster
metadata:
  name: {{ quote $id }}
  namespace: {{ quote $.Release.Namespace }}
{{- with $spec }}
spec: {{ toJson . }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: member-{{ $id }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    atoll.dev/cluster-id: {{ quote $id }}
    atoll.dev/managed-by: atollctl
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: member-{{ $id }}.renewal
  namespace: {{ quote $.Release.Namespace }}
  labels:
    atoll.dev/cluster-id: {{ quote $id }}
    atoll.dev/managed-by: atollctl
rules:
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: ["member-{{ $id }}"]
  verbs: [create]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: ["member-{{ $id }}"]
  verbs: [delete]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: ["member-{{ $id }}.join"]
  verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-{{ $id }}.renewal
  namespace: {{ quote $.Release.Namespace }}
  labels:
    atoll.dev/cluster-id: {{ quote $id }}
    atoll.dev/managed-by: atollctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: member-{{ $id }}.renewal
subjects:
- kind: ServiceAccount
  name: member-{{ $id }}
  namespace: {{ quote $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-{{ $id }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    atoll.dev/cluster-id: {{ quote $id }}
    atoll.dev/managed-by: atollctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: atoll-member-access
subjects:
- kind: ServiceAccount
  name: member-{{ $id }}
  namespace: {{ quote $.Release.Namespace }}
{{- end }}
