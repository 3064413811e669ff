# GKE admits a Pod of this priority outside kube-system only under a quota that names the class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: atoll-agent
  namespace: atoll-system
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [system-node-critical]
