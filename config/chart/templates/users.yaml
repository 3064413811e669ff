{{- /* A member with a projected token is some user to this API server. It may act as the member's account. */}}
{{- range $id, $user := .Values.memberUsers }}
{{- if not (hasKey $.Values.members $id) }}{{ fail (printf "memberUsers has %s, which is not in members" $id) }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: member-{{ $id }}.user
  namespace: {{ quote $.Release.Namespace }}
  labels:
    atoll.dev/cluster-id: {{ quote $id }}
    atoll.dev/managed-by: atollctl
rules:
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: ["member-{{ $id }}"]
  verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-{{ $id }}.user
  namespace: {{ quote $.Release.Namespace }}
  labels:
    atoll.dev/cluster-id: {{ quote $id }}
    atoll.dev/managed-by: atollctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: member-{{ $id }}.user
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: {{ quote (trim $user) }}
{{- end }}
{{- $users := list }}
{{- range .Values.memberUsers }}{{ $users = append $users (trim .) }}{{ end }}
{{- if ne (len $users) (len (uniq $users)) }}
  {{- fail "two members have the same user in memberUsers, so each could act as the other: give each cluster's tokens a prefix of their own" }}
{{- end }}
