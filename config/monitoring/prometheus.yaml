# For a Prometheus that runs in the cluster, under an account that is bound to atoll-metrics-reader and may list Pods.
rule_files: [alerts.yaml]
scrape_configs:
- job_name: atoll
  scheme: https
  authorization:
    credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token
  tls_config:
    insecure_skip_verify: true # The certificate is self-signed, unless --metrics-cert-dir gives another.
  kubernetes_sd_configs:
  - role: pod
    namespaces:
      names: [atoll-leader, atoll-system]
  relabel_configs:
  - action: keep
    source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_number]
    regex: atoll;(8082|4874)
  - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
    target_label: component
  - source_labels: [__meta_kubernetes_pod_name]
    target_label: pod
