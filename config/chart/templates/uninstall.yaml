{{- /* A controller that is gone cannot clean up. This Job has rights of its own, since it outlasts the release's. */}}
{{- define "atoll.uninstallHook" }}
  name: atoll-uninstall
  annotations:
    helm.sh/hook: pre-delete,post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-weight: {{ quote . }}
{{- end }}
{{- if eq .Values.role "member" }}
{{- $namespace := quote .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "atoll.uninstallHook" 0 }}
  namespace: {{ $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "atoll.uninstallHook" 0 }}
rules:
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [""], resources: [services], verbs: [list, delete]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, update, delete]}
- apiGroups: [about.k8s.io]
  resources: [clusterproperties]
  resourceNames: [cluster.clusterset.k8s.io, clusterset.k8s.io]
  verbs: [get, delete]
- {apiGroups: [multicluster.x-k8s.io], resources: [serviceimports], verbs: [list, delete]}
- {apiGroups: [multicluster.atoll.dev], resources: [clustersets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "atoll.uninstallHook" 0 }}
  namespace: {{ $namespace }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get, list, delete]}
{{- if dig "spec" "leader" "projectedToken" false (.Values.clusterSet | default dict) }}
- {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [atoll-member], verbs: [create]}
{{- end }}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [atoll-exclusions], verbs: [get, update, delete]}
- {apiGroups: [apps], resources: [deployments], resourceNames: [atoll-member], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, delete]}
- apiGroups: [multicluster.atoll.dev]
  resources: [clustersets, clustergateways, clusterinfoimports]
  verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "atoll.uninstallHook" 1 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: atoll-uninstall}
subjects:
- {kind: ServiceAccount, name: atoll-uninstall, namespace: {{ $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "atoll.uninstallHook" 1 }}
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: atoll-uninstall}
subjects:
- {kind: ServiceAccount, name: atoll-uninstall, namespace: {{ $namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "atoll.uninstallHook" 2 }}
  namespace: {{ $namespace }}
spec:
  backoffLimit: 2
  template:
    spec:
      serviceAccountName: atoll-uninstall
      restartPolicy: Never
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson (merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector) }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- /* Some platforms admit the system's classes only with the quota, which has gone by now. */}}
      {{- if not (hasPrefix "system-" .Values.priorityClassName) }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: atoll
        image: {{ quote .Values.image }}
        args: [uninstall, {{ $namespace }}, {{ quote .Release.Name }}]
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
{{- end }}
