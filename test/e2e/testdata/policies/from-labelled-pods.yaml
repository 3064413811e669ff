# In east: the Pods app=tools of shop may call cart. A peer's Pod with the same labels is none of them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-labelled-pods, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: cart}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: shop}
      podSelector:
        matchLabels: {app: tools}
