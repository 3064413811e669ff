# Heartbeats have seats of their own in the API server, so that no flood of exports makes a live member look dead.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: heartbeats.atoll-leader.atoll.dev
spec:
  type: Limited
  limited:
    # As Kubernetes' own level leader-election has.
    nominalConcurrencyShares: 10
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing:
        queues: 64
        handSize: 4
        queueLengthLimit: 50
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: heartbeats.atoll-leader.atoll.dev
spec:
  priorityLevelConfiguration:
    name: heartbeats.atoll-leader.atoll.dev
  # Ahead of Kubernetes' service-accounts, at 9000, which takes the exports.
  matchingPrecedence: 1000
  # Each member has an account, and so its own queues.
  distinguisherMethod:
    type: ByUser
  rules:
  # The controllers' accounts too: the leader's election Lease is the clock by which it judges the members.
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: "*"
        namespace: atoll-leader
    # RBAC keeps these accounts to their Namespace, which kustomize could not change in these lists.
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      verbs: [get, list, create, update]
      namespaces: ["*"]
    - apiGroups: [multicluster.atoll.dev]
      resources: [clustersets, memberclusters]
      verbs: [get, list]
      namespaces: ["*"]
