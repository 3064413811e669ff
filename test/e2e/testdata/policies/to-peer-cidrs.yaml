# In west: on the Tunnel path, tools may call each of east's exports that has this target port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-peer-cidrs, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: tools}
  policyTypes: [Egress]
  egress:
  - to:
    - ipBlock: {cidr: 10.101.0.0/16}
    ports:
    - {port: 8080}
