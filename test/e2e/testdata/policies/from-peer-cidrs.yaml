# In east: west's Pods may call cart on the Tunnel path. The port is the target port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-peer-cidrs, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: cart}
  policyTypes: [Ingress]
  ingress:
  - from:
    - ipBlock: {cidr: 10.102.0.0/16}
    ports:
    - {port: 8080}
