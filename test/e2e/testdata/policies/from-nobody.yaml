# In east: nothing may call cart.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-nobody, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: cart}
  policyTypes: [Ingress]
