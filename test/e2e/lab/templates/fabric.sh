# The network between the nodes. It has no way out.
ip link set lo up
sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv6.conf.default.accept_dad=0 \
	net.bridge.bridge-nf-call-iptables=0 net.bridge.bridge-nf-call-ip6tables=0
{{range .Clusters}}
ip link add {{.Name}} up address 02:00:00:00:0{{.Index}}:00 type bridge mcast_snooping 0
ip address add {{.Router}}/24 dev {{.Name}}
ip address add {{.Router6}}/64 dev {{.Name}}
{{if .Balancer -}}
ip route add {{.PublicIP}} via {{.Balancer.IP}}
{{end -}}
{{if $.Flat}}{{range .Nodes -}}
ip route add {{.Pool}} via {{.IP}}
ip route add {{.Pool6}} via {{.IP6}}
{{end}}{{end}}
{{- end}}
{{- if .Apart}}
nft -f - <<END
table inet fabric {
	set gateways {
		type ipv4_addr
		elements = { {{range .Members}}{{range .Nodes}}{{if .GatewayCandidate}}{{.IP}}, {{end}}{{end}}{{end}} }
	}
	chain forward {
		type filter hook forward priority filter; policy drop
		iifname leader accept
		oifname leader accept
		{{- if .NAT}}
		oifname west meta l4proto udp ct state new drop
		{{- end}}
		ip saddr @gateways ip daddr @gateways meta l4proto udp accept
		{{- template "balancers" .}}
	}
	{{- if .NAT}}
	chain nat {
		type nat hook postrouting priority srcnat
		iifname west meta l4proto udp snat ip to {{.West.PublicIP}} random
	}
	{{- end}}
}
END
{{- else if .AsFound}}
nft -f - <<END
table inet fabric {
	chain forward {
		type filter hook forward priority filter; policy drop
		ip daddr {{(index .Leader.Nodes 0).IP}} tcp dport 6443 accept
		iifname leader ct state established accept
		{{- template "balancers" .}}
	}
	chain nat {
		type nat hook postrouting priority srcnat
		iifname north snat ip to {{.North.PublicIP}}
	}
}
END
{{- end}}

{{- define "balancers"}}{{range .Members}}{{if .Balancer}}
		ip daddr {{.PublicIP}} meta l4proto tcp accept
		ip saddr {{.PublicIP}} meta l4proto tcp accept
{{- end}}{{end}}{{end}}
