{{- /* As for the agent: GKE admits Kubernetes' own priority classes only under a quota that names them. */}}
{{- if hasPrefix "system-" .Values.priorityClassName }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: atoll-{{ .Values.role }}
  namespace: {{ quote .Release.Namespace }}
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [{{ quote .Values.priorityClassName }}]
{{- end }}
