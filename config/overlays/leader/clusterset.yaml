apiVersion: multicluster.atoll.dev/v1alpha1
kind: ClusterSet
metadata:
  name: prod
  namespace: atoll-leader
spec:
  clusterID: leader
