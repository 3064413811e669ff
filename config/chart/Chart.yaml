apiVersion: v2
name: atoll
description: Joins Kubernetes clusters into a ClusterSet
type: application
version: 0.1.0
kubeVersion: ">=1.31.0-0"
