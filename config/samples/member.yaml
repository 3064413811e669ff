# What `atollctl join` declares on a member. The Secret has the keys token and ca.crt.
apiVersion: multicluster.atoll.dev/v1alpha1
kind: ClusterSet
metadata:
  name: prod
  namespace: atoll-system
spec:
  clusterID: east
  leader:
    server: https://hub.example.com:6443
    namespace: atoll-leader
    secretName: atoll-join
  paths: [Tunnel, Proxy]
  proxy:
    addresses: [east.example.com:4873]
  podCIDRs: [10.101.0.0/16]
  gatewayIPPrecedence: External
