# In west: tools may call DNS, and only what another policy adds.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-dns, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: tools}
  policyTypes: [Egress]
  egress:
  - to:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
      podSelector:
        matchLabels: {k8s-app: kube-dns}
    ports:
    - {port: 53, protocol: UDP}
    - {port: 53, protocol: TCP}
