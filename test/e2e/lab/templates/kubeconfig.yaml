apiVersion: v1
kind: Config
clusters:
- name: own
  cluster: {server: "https://{{.Cluster.Server}}", certificate-authority: tls.crt}
users:
- name: own
  user: {token: "{{.Cluster.Token}}"}
contexts:
- name: own
  context: {cluster: own, user: own}
current-context: own
