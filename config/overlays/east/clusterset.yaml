apiVersion: multicluster.atoll.dev/v1alpha1
kind: ClusterSet
metadata:
  name: prod
  namespace: atoll-system
spec:
  clusterID: east
  paths: [Tunnel, Proxy]
  leader:
    server: https://172.30.0.11:6443
    secretName: atoll-join
