# Each alert has an entry in docs/monitoring.md. The label "cluster" matters only where one Prometheus sees several.
groups:
- name: atoll
  rules:
  - alert: AtollControllerDown
    expr: >-
      max by (cluster, name) (leader_election_master_status{name=~".+[.]atoll[.]dev"}) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "No replica is elected for {{ $labels.name }}."
  - alert: AtollNotScraped
    expr: >-
      max by (cluster, component) (up{job="atoll"}) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No replica of the {{ $labels.component }} answers."
  # A Pod that is gone has no series, so this looks for those that there were.
  - alert: AtollControllerGone
    expr: >-
      max by (cluster, component) (max_over_time(up{job="atoll", component=~"leader|member"}[1d]))
      unless max by (cluster, component) (up{job="atoll"})
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "The {{ $labels.component }} has no Pod any more."
  - alert: AtollAbsent
    expr: >-
      absent(up{job="atoll", component=~"leader|member"})
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: "Prometheus finds no controller of Atoll's at all."
  - alert: AtollTunnelRuledOut
    expr: >-
      max by (cluster) (atoll_member_tunnel_ruled_out) == 1
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: "This member is to offer tunnels, and none can work with its CNI."
  - alert: AtollMemberUnreachable
    expr: >-
      max by (cluster) (atoll_leader_members{state=~"Unreachable|Evicted"}) > 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "The leader hears no heartbeat from a member."
  - alert: AtollQuotaNearlyUsed
    expr: >-
      max by (cluster, member) (atoll_leader_quota_used_ratio) > 0.9
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.member }} uses over 90% of its quota, past which its new exports wait."
  - alert: AtollLinkDown
    expr: >-
      max by (cluster) (atoll_member_link_up) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "No replica of this member is connected to the leader."
  # A token's life is the leader's to grant: a day on EKS. So it counts once its renewal is overdue.
  - alert: AtollCredentialExpiring
    expr: >-
      min by (cluster, credential) (atoll_member_credential_expiry_timestamp_seconds{credential="token"} - time()
      and on (cluster) atoll_member_token_renewal_timestamp_seconds < time()
      or atoll_member_credential_expiry_timestamp_seconds{credential="ca"} - time() < 30 * 86400)
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "This member's {{ $labels.credential }} runs out soon."
  - alert: AtollPropagationSlow
    expr: >-
      histogram_quantile(0.9, sum by (cluster, le) (rate(atoll_member_propagation_lag_seconds_bucket[5m]))) > 5
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Changes of endpoints take over 5 s to arrive."
  - alert: AtollImportUnserved
    expr: >-
      max by (cluster, service) (atoll_member_import_unserved) > 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "No ready endpoint gets this member's traffic for {{ $labels.service }}."
  # These two look back over the series, since "for" would start again whenever a controller restarts.
  - alert: AtollMemberLeftDrained
    expr: >-
      min_over_time(max by (cluster, member) (atoll_leader_member_drained)[6h:1m]) == 1
      and max by (cluster, member) (atoll_leader_member_drained) == 1
      and max by (cluster, member) (max_over_time(atoll_leader_member_drained[1h] offset 6h))
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.member }} has been drained for six hours."
  - alert: AtollMemberLeftExcluded
    expr: >-
      min_over_time(max by (cluster, member) (atoll_member_excluded)[6h:1m]) == 1
      and max by (cluster, member) (atoll_member_excluded) == 1
      and max by (cluster, member) (max_over_time(atoll_member_excluded[1h] offset 6h))
    labels: {severity: warning}
    annotations:
      summary: "This member has excluded {{ $labels.member }} for six hours."
  - alert: AtollServicesNotReady
    expr: >-
      max by (cluster) (atoll_member_service_exports{state!="ready"}) + max by (cluster) (atoll_member_service_imports{state="not_ready"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "An export or an import is not ready, or is in conflict."
  - alert: AtollSlicesHeld
    expr: >-
      max by (cluster) (atoll_member_slices_held) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Imported endpoints are retained, since their exports are absent or unconfirmed."
  - alert: AtollGatewayDown
    expr: >-
      max by (cluster) (atoll_member_gateway_ready) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "This member has no ready gateway."
  - alert: AtollGatewayFlapping
    expr: >-
      sum by (cluster) (increase(atoll_member_gateway_failovers_total[30m])) > 5
    labels: {severity: warning}
    annotations:
      summary: "The gateway has moved more than five times in half an hour."
  - alert: AtollTunnelDown
    expr: >-
      max by (cluster, peer) (atoll_member_tunnel_up) == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "The tunnel to {{ $labels.peer }} fails its probes."
  - alert: AtollProxyLinkDown
    expr: >-
      max by (cluster, peer) (atoll_proxy_links) == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "No proxy has a link to {{ $labels.peer }}."
  - alert: AtollNoProxy
    expr: >-
      max by (cluster) (atoll_member_proxy_replicas) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "No replica of this member's proxy runs."
  - alert: AtollProxyAtLimit
    expr: >-
      sum by (cluster, limit) (rate(atoll_proxy_limit_refusals_total[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "The proxies keep reaching their limit on {{ $labels.limit }}."
  # A refused connection counts only as an error. Idle and Reset end one that was carried, and are the ends' own doing.
  - alert: AtollProxyErrors
    expr: >-
      sum by (cluster, peer) (rate(atoll_proxy_errors_total{reason!~"Idle|Reset"}[5m])) > 0
      unless sum by (cluster, peer) (rate(atoll_proxy_errors_total{reason!~"Idle|Reset"}[5m]))
      <= 0.05 * sum by (cluster, peer) (rate(atoll_proxy_connections_total[5m]))
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Over one connection fails for every 20 that the proxies carry to or from {{ $labels.peer }}."
  # The other codes are a caller's own mistake.
  - alert: AtollRegistryRefusing
    expr: >-
      sum by (cluster, code) (rate(atoll_registry_refusals_total{code=~"unavailable|resource_exhausted|failed_precondition"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "The registry keeps answering {{ $labels.code }}."
  - alert: AtollConsulOutOfSync
    expr: >-
      max by (cluster) (atoll_consul_seconds_since_convergence) > 120 or max by (cluster) (atoll_consul_problems) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The Consul catalog lacks something that it should have."
