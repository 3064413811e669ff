# leader or member. A cluster that is both has two releases, in two Namespaces.
role: ""
# Atoll's image. `make image` builds it.
image: ""
imagePullSecrets: []

# For the controller, the registry and the Consul sync. What is empty keeps the manifests' own value.
replicas: 2
resources: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# The ClusterSet, as {name: ..., spec: ...}. Leave it out to use `atollctl init` or `atollctl join`.
clusterSet: {}

# On the leader: the spec of each member's MemberCluster, by cluster ID. Each gets its account too.
members: {}
# On the leader: for each of those that presents a projected token, the user that this API server takes it for.
memberUsers: {}

# On the leader: the Consul catalog sync. env has the CONSUL_ variables; the Secret atoll-consul, if there is one, is at /etc/consul.
consulSync:
  enabled: false
  env: {}
  allowNamespaces: []
  denyNamespaces: []

# On a member: install the Multi-Cluster Services CRDs where the cluster lacks them.
# They are never changed or deleted. If they are too old, the install stops and says how to upgrade them.
mcsCRDs: true

# On a member: the DaemonSet of the Tunnel path. Its Namespace must allow privileged Pods.
agent:
  enabled: true
  resources: {}

# On a member: the Deployment of the Proxy path. It shares the controller's nodeSelector, tolerations and priority.
proxy:
  # Unless this is set, the proxy is installed exactly when clusterSet.spec.paths has Proxy.
  # enabled: true
  replicas: 2
  resources: {}
  # More flags of `atoll proxy`, and variables such as HTTPS_PROXY.
  args: []
  env: {}
  # Peers dial this. With the type ClusterIP the member is outbound only, unless clusterSet.spec.proxy has addresses.
  service:
    type: LoadBalancer
    annotations: {}

# On a member: the leased registry. Make its TLS Secret atoll-registry-tls apart.
registry:
  enabled: false

# On a member: a CoreDNS for clusterset.local.
dns:
  enabled: false
  image: ""
  clusterIP: ""
