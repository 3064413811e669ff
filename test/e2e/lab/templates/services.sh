# What a node runs. Each is started again when it ends.

await-apiserver() {
	until (: </dev/tcp/{{(index .Cluster.Nodes 0).IP}}/6443) 2>/dev/null && kubectl --kubeconfig etc/kubeconfig.yaml get --raw /readyz >/dev/null; do sleep 1; done
}

run-containerd() { exec containerd --config etc/containerd.toml; }

run-kubelet() {
	[[ -e /var/lib/imported ]] || ctr --connect-timeout 1m -n k8s.io images import "$IMAGES"
	touch /var/lib/imported
	# The lab makes the Node, with its Pod CIDRs. A kubelet that came first would make it without.
	await-apiserver
	kubectl --kubeconfig etc/kubeconfig.yaml wait --for create node/{{.Name}}
	exec kubelet --config etc/kubelet.yaml --kubeconfig etc/kubeconfig.yaml --node-ip {{.IP}}{{if .Cluster.DualStack}},{{.IP6}}{{end}}
}

run-kube-proxy() {
	await-apiserver
	exec kube-proxy --config etc/kube-proxy.yaml
}

run-flannel() {
	await-apiserver
	kubectl --kubeconfig etc/kubeconfig.yaml wait --for create node/{{.Name}}
	NODE_NAME={{.Name}} exec "$FLANNEL" --kubeconfig etc/kubeconfig.yaml --net-conf etc/flannel.json
}

run-netpol() {
	await-apiserver
	exec "$NETPOL" --kubeconfig etc/kubeconfig.yaml
}

run-etcd() { exec etcd --data-dir /var/lib/etcd --logger zap --unsafe-no-fsync; }

run-kube-apiserver() {
	local trust=()
	[[ ! -e /var/lib/authentication.yaml ]] || trust=(--authentication-config /var/lib/authentication.yaml)
	exec kube-apiserver "${trust[@]}" --etcd-servers http://127.0.0.1:2379 --advertise-address {{.IP}} \
		--service-cluster-ip-range 10.96.0.0/16{{if .Cluster.DualStack}},fd00:96::/112{{end}} \
		--tls-cert-file etc/tls.crt --tls-private-key-file etc/tls.key \
		--token-auth-file etc/tokens.csv --authorization-mode RBAC --kubelet-preferred-address-types InternalIP \
		--service-account-issuer https://{{.Cluster.Server}} \
		--service-account-key-file etc/accounts.key --service-account-signing-key-file etc/accounts.key
}

run-kube-controller-manager() {
	await-apiserver
	exec kube-controller-manager --kubeconfig etc/kubeconfig.yaml --leader-elect=false --secure-port 0 \
		--service-account-private-key-file etc/accounts.key --root-ca-file etc/tls.crt --flex-volume-plugin-dir /run/flex
}

run-kube-scheduler() {
	await-apiserver
	exec kube-scheduler --kubeconfig etc/kubeconfig.yaml --leader-elect=false --secure-port 0
}
