# What `atollctl init` and `atollctl create membertoken east` declare on the leader.
apiVersion: multicluster.atoll.dev/v1alpha1
kind: ClusterSet
metadata:
  name: prod
  namespace: atoll-leader
spec:
  clusterID: hub
  leaseDuration: 30s
  evictAfter: 24h
---
apiVersion: multicluster.atoll.dev/v1alpha1
kind: MemberCluster
metadata:
  name: east
  namespace: atoll-leader
