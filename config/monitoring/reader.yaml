# Bind this to the account that scrapes Atoll's metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: atoll-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
