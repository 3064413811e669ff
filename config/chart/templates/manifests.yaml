{{- /* The manifests are those of atollctl and kustomize. This only fills in the release's values. */}}
{{- $v := .Values }}
{{- $member := eq $v.role "member" }}
{{- if and $member $v.members }}{{ fail "members belongs in the release with role=leader" }}{{ end }}
{{- if and $member $v.memberUsers }}{{ fail "memberUsers belongs in the release with role=leader" }}{{ end }}
{{- if and (not $member) (or $v.dns.enabled $v.registry.enabled) }}{{ fail "dns.enabled and registry.enabled belong in a release with role=member" }}{{ end }}
{{- if and $member $v.consulSync.enabled }}{{ fail "consulSync.enabled belongs in the release with role=leader" }}{{ end }}
{{- if and $v.consulSync.enabled (not $v.consulSync.env.CONSUL_HTTP_ADDR) }}{{ fail "consulSync.env must have CONSUL_HTTP_ADDR" }}{{ end }}
{{- if and $v.clusterSet (ne $member (hasKey ($v.clusterSet.spec | default dict) "leader")) }}
  {{- fail "clusterSet.spec.leader must be set with role=member, and only then" }}
{{- end }}
{{- /* An upgrade with --reuse-values may have no value named proxy. */}}
{{- $proxy := $v.proxy | default dict }}
{{- $offersProxy := has "Proxy" (dig "spec" "paths" list ($v.clusterSet | default dict)) }}
{{- $hasProxy := dig "enabled" $offersProxy $proxy }}
{{- if and (not $member) $hasProxy }}{{ fail "proxy.enabled and clusterSet.spec.paths belong in a release with role=member" }}{{ end }}
{{- if and $offersProxy (not $hasProxy) }}{{ fail "proxy.enabled is false, but clusterSet.spec.paths has Proxy: take that out first" }}{{ end }}
{{- range $part := compact (list (ternary "mcs" "" (and $member $v.mcsCRDs)) $v.role (ternary "agent" "" (and $member $v.agent.enabled)) (ternary "proxy" "" $hasProxy) (ternary "dns" "" $v.dns.enabled) (ternary "registry" "" $v.registry.enabled) (ternary "consul-sync" "" $v.consulSync.enabled)) }}
{{- range $path, $_ := $.Files.Glob (printf "manifests/%s/*.yaml" $part) }}
{{- range regexSplit "(?m)^---\\s*$" ($.Files.Get $path) -1 }}
  {{- $o := fromYaml . }}
  {{- $kind := $o.kind | default "" }}
  {{- $wanted := not (has $kind (list "" "Namespace")) }}
  {{- if and $wanted $o.metadata.namespace }}{{ $_ := set $o.metadata "namespace" $.Release.Namespace }}{{ end }}
  {{- range $o.subjects }}{{ $_ := set . "namespace" $.Release.Namespace }}{{ end }}
  {{- range $o.webhooks }}{{ $_ := set .clientConfig.service "namespace" $.Release.Namespace }}{{ end }}
  {{- /* What is cluster-wide, but belongs to one installation, has the Namespace in its name. */}}
  {{- $name := replace (print "." (ternary "atoll-system" "atoll-leader" $member) ".") (print "." $.Release.Namespace ".") (dig "metadata" "name" "" $o) }}
  {{- if $wanted }}{{ $_ := set $o.metadata "name" $name }}{{ end }}
  {{- if eq $kind "CustomResourceDefinition" }}
    {{- $existing := lookup $o.apiVersion $kind "" $o.metadata.name }}
    {{- /* One that this release made stays in it, just as it now is. Helm 3 cannot roll back past one that has left. */}}
    {{- $marks := dig "metadata" "annotations" dict $existing }}
    {{- $ours := and (eq (get $marks "meta.helm.sh/release-name") $.Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") $.Release.Namespace) (eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $existing) "Helm") }}
    {{- $wanted = or (not $existing) $ours }}
    {{- if $ours }}
      {{- $_ := set $o "spec" $existing.spec }}
      {{- $_ := mergeOverwrite $o.metadata (pick $existing.metadata "labels" "annotations") }}
    {{- end }}
    {{- $served := list }}
    {{- range (dig "spec" "versions" list $existing) }}{{ if .served }}{{ $served = append $served .name }}{{ end }}{{ end }}
    {{- if and $existing (not (has "v1beta1" $served)) }}
      {{- fail (printf "the CRD %s does not serve v1beta1, and Helm does not upgrade CRDs: first run `kubectl apply --server-side --force-conflicts -k config/mcs`, which keeps serving v1alpha1" $o.metadata.name) }}
    {{- end }}
    {{- $_ := merge $o.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
  {{- else if eq $kind "ValidatingAdmissionPolicy" }}
    {{- with $o.spec.matchConstraints.namespaceSelector }}{{ $_ := set .matchLabels "kubernetes.io/metadata.name" $.Release.Namespace }}{{ end }}
  {{- else if eq $kind "ValidatingAdmissionPolicyBinding" }}
    {{- $_ := set $o.spec "policyName" $name }}
    {{- if dig "spec" "paramRef" "namespace" "" $o }}{{ $_ := set $o.spec.paramRef "namespace" $.Release.Namespace }}{{ end }}
  {{- else if eq $kind "FlowSchema" }}
    {{- $_ := set $o.spec.priorityLevelConfiguration "name" $name }}
    {{- $_ := set (first (first $o.spec.rules).subjects).serviceAccount "namespace" $.Release.Namespace }}
  {{- else if and (eq $kind "Service") (eq $part "dns") $v.dns.clusterIP }}
    {{- $_ := set $o.spec "clusterIP" $v.dns.clusterIP }}
  {{- else if and (eq $kind "Service") (eq $part "proxy") }}
    {{- with dig "service" "type" "" $proxy }}{{ $_ := set $o.spec "type" . }}{{ end }}
    {{- with dig "service" "annotations" dict $proxy }}{{ $_ := set $o.metadata "annotations" . }}{{ end }}
  {{- else if eq $kind "DaemonSet" }}
    {{- $_ := merge $o.spec.template.spec (pick $v "imagePullSecrets") }}
    {{- $_ := mergeOverwrite (first $o.spec.template.spec.containers) (pick $v "image") (pick $v.agent "resources") }}
  {{- else if eq $kind "Deployment" }}
    {{- $pod := $o.spec.template.spec }}
    {{- $container := first $pod.containers }}
    {{- $_ := merge $pod (pick $v "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName") }}
    {{- if eq $part "dns" }}
      {{- $_ := set $container "image" ($v.dns.image | default $container.image) }}
    {{- else if eq $part "proxy" }}
      {{- $_ := set $o.spec "replicas" (dig "replicas" $o.spec.replicas $proxy) }}
      {{- $_ := mergeOverwrite $container (pick $v "image") (pick $proxy "resources") }}
      {{- with $proxy.args }}{{ $_ := set $container "args" (concat $container.args .) }}{{ end }}
      {{- range $name, $value := $proxy.env }}{{ $_ := set $container "env" (append $container.env (dict "name" $name "value" (toString $value))) }}{{ end }}
    {{- else }}
      {{- $_ := set $o.spec "replicas" $v.replicas }}
      {{- $_ := mergeOverwrite $container (pick $v "image" "resources") }}
    {{- end }}
    {{- if eq $part "consul-sync" }}
      {{- with $v.consulSync.allowNamespaces }}{{ $_ := set $container "args" (append $container.args (print "--allow-namespaces=" (join "," .))) }}{{ end }}
      {{- with $v.consulSync.denyNamespaces }}{{ $_ := set $container "args" (append $container.args (print "--deny-namespaces=" (join "," .))) }}{{ end }}
      {{- range $name, $value := $v.consulSync.env }}{{ $_ := set $container "env" (append $container.env (dict "name" $name "value" (toString $value))) }}{{ end }}
    {{- end }}
  {{- end }}
{{- if $wanted }}
---
{{ toYaml $o }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
