# In east: every Pod of every Namespace may call cart. A selector knows only the Pods of its own cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-any-pod, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: cart}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector: {}
      podSelector: {}
