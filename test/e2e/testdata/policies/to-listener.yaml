# In west: on the Proxy path, tools may call one port of one imported Service. The number is that port's
# proxyPort, in the annotation atoll.dev/listeners of the ServiceImport.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-listener, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: tools}
  policyTypes: [Egress]
  egress:
  - to:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: atoll-system}
      podSelector:
        matchLabels: {app.kubernetes.io/component: proxy}
    ports:
    - {port: 10000}
