# In east: every peer on the Proxy path may call cart. The port is the target port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-proxy, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: cart}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: atoll-system}
      podSelector:
        matchLabels: {app.kubernetes.io/component: proxy}
    ports:
    - {port: 8080}
