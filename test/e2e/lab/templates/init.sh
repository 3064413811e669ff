# A node's first process. When it ends, so does all that runs on the node.
set -eu
cd {{printf "%q" .Dir}}

# Nothing below may reach the host's mounts.
mount --make-rprivate /
mount -t proc proc /proc
mount -t sysfs sysfs /sys
if grep -q '^[1-9]' /proc/self/cgroup; then
	mount -t tmpfs cgroup /sys/fs/cgroup
	for hierarchy in $(cut -d: -f2 /proc/self/cgroup); do
		mkdir "/sys/fs/cgroup/${hierarchy#name=}"
		mount -t cgroup -o "${hierarchy/name=/none,name=}" cgroup "/sys/fs/cgroup/${hierarchy#name=}"
	done
else
	mount -t cgroup2 cgroup /sys/fs/cgroup
	mkdir /sys/fs/cgroup/init
	echo $$ >/sys/fs/cgroup/init/cgroup.procs
	sed 's/\b\w/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi
mount --bind /dev/null /etc/resolv.conf
mount -t tmpfs run /run
mount --bind lib /var/lib
mount --bind log /var/log
hostname {{.Name}}

# No namespace isolates these settings, and kubelet would write them. It is shown what it wants to see.
for dir in /proc/sys/vm /proc/sys/kernel; do mount --bind -o ro $dir $dir; done
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	copy=$(mktemp -p /run)
	echo "${setting#*=}" >"$copy"
	mount --bind "$copy" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.all.rp_filter=1 net.ipv6.conf.all.forwarding=1 \
	net.ipv6.conf.{default,eth0}.accept_dad=0 net.bridge.bridge-nf-call-ip{,6}tables=1
ip link set lo up
ip link set eth0 up
ip address add {{.IP}}/24 dev eth0
ip address add {{.IP6}}/64 dev eth0
ip route add default via {{.Cluster.Router}}
ip route add default via {{.Cluster.Router6}}
{{if eq .Cluster.CNI "flannel" -}}
# As on a machine that has Docker. Only flannel's and kube-proxy's own rules let anything through.
iptables --policy FORWARD DROP
ip6tables --policy FORWARD DROP
{{else}}{{range .Cluster.Nodes}}{{if ne .Name $.Name -}}
ip route add {{.Pool}} via {{.IP}}
ip route add {{.Pool6}} via {{.IP6}}
{{end}}{{end}}{{end}}
{{- if not .Cluster.Lab.Flat}}
nft -f - <<END
table inet cni {
{{- if eq .Cluster.CNI "bridge" "cloud"}}
	chain masquerading {
		type nat hook postrouting priority srcnat
		ip saddr {{.Pool}} ip daddr != {{.Cluster.PodCIDR}} masquerade
		ip6 saddr {{.Pool6}} ip6 daddr != {{.Cluster.PodCIDR6}} masquerade
	}
{{- end}}
{{- if .Cluster.Lab.Apart}}
	chain black-hole {
		type filter hook output priority filter
		icmp type destination-unreachable icmp code frag-needed drop
		icmpv6 type packet-too-big drop
	}
{{- end}}
}
END
{{- end}}
source etc/services.sh
for service in containerd kubelet kube-proxy {{if eq .Cluster.CNI "flannel"}}flannel {{end}}{{if .Cluster.EnforcesPolicies}}netpol {{end}}{{if .ControlPlane}}etcd kube-apiserver kube-controller-manager kube-scheduler{{end}}; do
	while true; do
		"run-$service" >>"/var/log/$service.log" 2>&1 &
		echo $! >"/run/$service.pid"
		wait $! || sleep 1
	done &
done

# The lab holds the other end.
read -r || true
