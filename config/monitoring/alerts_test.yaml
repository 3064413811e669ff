# For `promtool test rules`. In each case all is well for ten minutes, and then is not.
rule_files: [alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: 'leader_election_master_status{cluster="a",name="member.atoll.dev",pod="1"}', values: 1x10 0x30}
  - {series: 'leader_election_master_status{cluster="a",name="member.atoll.dev",pod="2"}', values: 0x41}
  - {series: 'leader_election_master_status{cluster="a",name="other"}', values: 0x41}
  alert_rule_test:
  - {alertname: AtollControllerDown, eval_time: 10m}
  - alertname: AtollControllerDown
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical, name: member.atoll.dev}
      exp_annotations: {summary: "No replica is elected for member.atoll.dev."}
- interval: 1m
  input_series:
  - {series: 'up{cluster="a",job="atoll",component="member",pod="1"}', values: 1x10 0x30}
  - {series: 'up{cluster="a",job="atoll",component="member",pod="2"}', values: 0x41}
  alert_rule_test:
  - {alertname: AtollNotScraped, eval_time: 10m}
  - alertname: AtollNotScraped
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical, component: member}
      exp_annotations: {summary: "No replica of the member answers."}
- interval: 1m
  input_series:
  - {series: 'up{cluster="a",job="atoll",component="member",pod="1"}', values: 1x10 stale}
  - {series: 'up{cluster="a",job="atoll",component="agent",pod="2"}', values: 1x41}
  # Here one Pod has replaced another.
  - {series: 'up{cluster="b",job="atoll",component="member",pod="1"}', values: 1x10 stale}
  - {series: 'up{cluster="b",job="atoll",component="member",pod="2"}', values: _x10 1x31}
  alert_rule_test:
  - {alertname: AtollControllerGone, eval_time: 10m}
  - alertname: AtollControllerGone
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical, component: member}
      exp_annotations: {summary: "The member has no Pod any more."}
- interval: 1m
  input_series:
  - {series: 'up{job="atoll",component="member",pod="1"}', values: 1x10 stale}
  alert_rule_test:
  - {alertname: AtollAbsent, eval_time: 10m}
  - alertname: AtollAbsent
    eval_time: 35m
    exp_alerts:
    - exp_labels: {job: atoll, severity: critical}
      exp_annotations: {summary: "Prometheus finds no controller of Atoll's at all."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_tunnel_ruled_out{cluster="a"}', values: 0x10 1x30}
  alert_rule_test:
  - {alertname: AtollTunnelRuledOut, eval_time: 10m}
  - alertname: AtollTunnelRuledOut
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning}
      exp_annotations: {summary: "This member is to offer tunnels, and none can work with its CNI."}
- interval: 1m
  input_series:
  - {series: 'atoll_leader_members{cluster="a",state="Unreachable"}', values: 0x10 1x30}
  - {series: 'atoll_leader_members{cluster="a",state="Ready"}', values: 2x41}
  alert_rule_test:
  - {alertname: AtollMemberUnreachable, eval_time: 10m}
  - alertname: AtollMemberUnreachable
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical}
      exp_annotations: {summary: "The leader hears no heartbeat from a member."}
- interval: 1m
  input_series:
  - {series: 'atoll_leader_quota_used_ratio{cluster="a",member="east"}', values: 0.5x10 0.95x30}
  - {series: 'atoll_leader_quota_used_ratio{cluster="a",member="west"}', values: 0.5x41}
  alert_rule_test:
  - {alertname: AtollQuotaNearlyUsed, eval_time: 10m}
  - alertname: AtollQuotaNearlyUsed
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning, member: east}
      exp_annotations: {summary: "east uses over 90% of its quota, past which its new exports wait."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_link_up{cluster="a",pod="1"}', values: 1x10 0x30}
  - {series: 'atoll_member_link_up{cluster="a",pod="2"}', values: 0x41}
  alert_rule_test:
  - {alertname: AtollLinkDown, eval_time: 10m}
  - alertname: AtollLinkDown
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical}
      exp_annotations: {summary: "No replica of this member is connected to the leader."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_credential_expiry_timestamp_seconds{cluster="a",credential="token"}', values: 43800x41}
  - {series: 'atoll_member_token_renewal_timestamp_seconds{cluster="a"}', values: 600x41}
  # This one was granted a day, and has just been renewed.
  - {series: 'atoll_member_credential_expiry_timestamp_seconds{cluster="b",credential="token"}', values: 86400x41}
  - {series: 'atoll_member_token_renewal_timestamp_seconds{cluster="b"}', values: 43200x41}
  - {series: 'atoll_member_credential_expiry_timestamp_seconds{cluster="a",credential="ca"}', values: 9000000x41}
  alert_rule_test:
  - {alertname: AtollCredentialExpiring, eval_time: 10m}
  - alertname: AtollCredentialExpiring
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning, credential: token}
      exp_annotations: {summary: "This member's token runs out soon."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_propagation_lag_seconds_bucket{cluster="a",le="1"}', values: 0+10x10 100x30}
  - {series: 'atoll_member_propagation_lag_seconds_bucket{cluster="a",le="10"}', values: 0+10x41}
  - {series: 'atoll_member_propagation_lag_seconds_bucket{cluster="a",le="+Inf"}', values: 0+10x41}
  alert_rule_test:
  - {alertname: AtollPropagationSlow, eval_time: 10m}
  - alertname: AtollPropagationSlow
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning}
      exp_annotations: {summary: "Changes of endpoints take over 5 s to arrive."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_service_exports{cluster="a",state="conflict"}', values: 0x10 1x30}
  - {series: 'atoll_member_service_exports{cluster="a",state="ready"}', values: 5x41}
  - {series: 'atoll_member_service_imports{cluster="a",state="not_ready"}', values: 0x41}
  alert_rule_test:
  - {alertname: AtollServicesNotReady, eval_time: 10m}
  - alertname: AtollServicesNotReady
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning}
      exp_annotations: {summary: "An export or an import is not ready, or is in conflict."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_slices_held{cluster="a"}', values: 0x10 3x30}
  alert_rule_test:
  - {alertname: AtollSlicesHeld, eval_time: 10m}
  - alertname: AtollSlicesHeld
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning}
      exp_annotations: {summary: "Imported endpoints are retained, since their exports are absent or unconfirmed."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_gateway_ready{cluster="a"}', values: 1x10 0x30}
  - {series: 'atoll_member_link_up{cluster="only-proxy"}', values: 1x41}
  alert_rule_test:
  - {alertname: AtollGatewayDown, eval_time: 10m}
  - alertname: AtollGatewayDown
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical}
      exp_annotations: {summary: "This member has no ready gateway."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_gateway_failovers_total{cluster="a"}', values: 0x5 1x5 2+1x30}
  alert_rule_test:
  - {alertname: AtollGatewayFlapping, eval_time: 10m}
  - alertname: AtollGatewayFlapping
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning}
      exp_annotations: {summary: "The gateway has moved more than five times in half an hour."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_tunnel_up{cluster="a",peer="east"}', values: 1x10 0x30}
  - {series: 'atoll_member_tunnel_up{cluster="a",peer="north"}', values: 1x41}
  alert_rule_test:
  - {alertname: AtollTunnelDown, eval_time: 10m}
  - alertname: AtollTunnelDown
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical, peer: east}
      exp_annotations: {summary: "The tunnel to east fails its probes."}
- interval: 1m
  input_series:
  - {series: 'atoll_proxy_links{cluster="a",peer="east",pod="1"}', values: 1x10 0x30}
  - {series: 'atoll_proxy_links{cluster="a",peer="east",pod="2"}', values: 0x41}
  - {series: 'atoll_proxy_links{cluster="a",peer="north",pod="1"}', values: 0x41}
  - {series: 'atoll_proxy_links{cluster="a",peer="north",pod="2"}', values: 2x41}
  alert_rule_test:
  - {alertname: AtollProxyLinkDown, eval_time: 10m}
  - alertname: AtollProxyLinkDown
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical, peer: east}
      exp_annotations: {summary: "No proxy has a link to east."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_proxy_replicas{cluster="a"}', values: 2x10 0x30}
  - {series: 'atoll_member_proxy_replicas{cluster="b"}', values: 2x10 1x30}
  alert_rule_test:
  - {alertname: AtollNoProxy, eval_time: 10m}
  - alertname: AtollNoProxy
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical}
      exp_annotations: {summary: "No replica of this member's proxy runs."}
- interval: 1m
  input_series:
  - {series: 'atoll_proxy_limit_refusals_total{cluster="a",limit="connections"}', values: 0x10 1+1x30}
  - {series: 'atoll_proxy_limit_refusals_total{cluster="a",limit="links"}', values: 0x20 5x20}
  alert_rule_test:
  - {alertname: AtollProxyAtLimit, eval_time: 10m}
  - alertname: AtollProxyAtLimit
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning, limit: connections}
      exp_annotations: {summary: "The proxies keep reaching their limit on connections."}
# A tenth fail to east, a few to west, and all to north, which has never had a connection.
- interval: 1m
  input_series:
  - {series: 'atoll_proxy_connections_total{cluster="a",peer="east"}', values: 0+100x41}
  - {series: 'atoll_proxy_errors_total{cluster="a",peer="east",reason="DialFailed"}', values: 0x10 10+10x30}
  - {series: 'atoll_proxy_connections_total{cluster="a",peer="west"}', values: 0+100x41}
  - {series: 'atoll_proxy_errors_total{cluster="a",peer="west",reason="NoEndpoint"}', values: 0+1x41}
  - {series: 'atoll_proxy_errors_total{cluster="a",peer="west",reason="Reset"}', values: 0+50x41}
  - {series: 'atoll_proxy_errors_total{cluster="a",peer="north",reason="NoEndpoint"}', values: 0x10 1+1x30}
  alert_rule_test:
  - {alertname: AtollProxyErrors, eval_time: 10m}
  - alertname: AtollProxyErrors
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning, peer: east}
      exp_annotations: {summary: "Over one connection fails for every 20 that the proxies carry to or from east."}
    - exp_labels: {cluster: a, severity: warning, peer: north}
      exp_annotations: {summary: "Over one connection fails for every 20 that the proxies carry to or from north."}
- interval: 1m
  input_series:
  - {series: 'atoll_consul_seconds_since_convergence{cluster="a"}', values: 0x10 60+60x30}
  - {series: 'atoll_consul_problems{cluster="a"}', values: 0x41}
  alert_rule_test:
  - {alertname: AtollConsulOutOfSync, eval_time: 10m}
  - alertname: AtollConsulOutOfSync
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning}
      exp_annotations: {summary: "The Consul catalog lacks something that it should have."}
- interval: 1m
  input_series:
  - {series: 'atoll_member_import_unserved{cluster="a",service="shop/cart"}', values: _x11 1x30}
  - {series: 'atoll_member_import_unserved{cluster="a",service="shop/new"}', values: _x9 1x1 stale}
  alert_rule_test:
  - {alertname: AtollImportUnserved, eval_time: 10m}
  - alertname: AtollImportUnserved
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: critical, service: shop/cart}
      exp_annotations: {summary: "No ready endpoint gets this member's traffic for shop/cart."}
- interval: 1m
  input_series:
  # A new Pod takes over after a gap. West is put back for a while, and north joins late.
  - {series: 'atoll_leader_member_drained{cluster="a",member="east",pod="1"}', values: 0x10 1x100 stale}
  - {series: 'atoll_leader_member_drained{cluster="a",member="east",pod="2"}', values: _x115 1x300}
  - {series: 'atoll_leader_member_drained{cluster="a",member="west",pod="1"}', values: 1x200 0x10 1x200}
  - {series: 'atoll_leader_member_drained{cluster="a",member="north",pod="1"}', values: _x300 1x110}
  alert_rule_test:
  - {alertname: AtollMemberLeftDrained, eval_time: 190m}
  - alertname: AtollMemberLeftDrained
    eval_time: 380m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning, member: east}
      exp_annotations: {summary: "east has been drained for six hours."}
- interval: 1m
  input_series:
  # A new Pod takes over after a gap. West is put back for a while, and north joins late.
  - {series: 'atoll_member_excluded{cluster="a",member="east",pod="1"}', values: 0x10 1x100 stale}
  - {series: 'atoll_member_excluded{cluster="a",member="east",pod="2"}', values: _x115 1x300}
  - {series: 'atoll_member_excluded{cluster="a",member="west",pod="1"}', values: 1x200 0x10 1x200}
  - {series: 'atoll_member_excluded{cluster="a",member="north",pod="1"}', values: _x300 1x110}
  alert_rule_test:
  - {alertname: AtollMemberLeftExcluded, eval_time: 190m}
  - alertname: AtollMemberLeftExcluded
    eval_time: 380m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning, member: east}
      exp_annotations: {summary: "This member has excluded east for six hours."}
- interval: 1m
  input_series:
  - {series: 'atoll_registry_refusals_total{cluster="a",code="unavailable"}', values: 0x10 5+5x30}
  - {series: 'atoll_registry_refusals_total{cluster="a",code="invalid_argument"}', values: 0+5x41}
  alert_rule_test:
  - {alertname: AtollRegistryRefusing, eval_time: 10m}
  - alertname: AtollRegistryRefusing
    eval_time: 35m
    exp_alerts:
    - exp_labels: {cluster: a, severity: warning, code: unavailable}
      exp_annotations: {summary: "The registry keeps answering unavailable."}
