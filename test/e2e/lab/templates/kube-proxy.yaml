apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: etc/kubeconfig.yaml}
mode: {{.Cluster.ProxyMode}}
clusterCIDR: {{.Cluster.PodCIDR}}{{if .Cluster.DualStack}},{{.Cluster.PodCIDR6}}{{end}}
oomScoreAdj: 0
# The size of the table is the host's setting.
conntrack: {maxPerCore: 0, min: 0}
