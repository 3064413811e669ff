# A load balancer's first process. Each line that the lab writes is news of the network or of the configuration.
cd {{printf "%q" .Dir}}
read -r
ip link set lo up
ip link set eth0 up
ip address add {{.IP}}/24 dev eth0
ip address add {{.Cluster.PublicIP}}/32 dev lo
ip route add default via {{.Cluster.Router}}

# The process that is replaced finishes its connections.
: >haproxy.pid
while read -r; do
	haproxy -D -f haproxy.cfg -p haproxy.pid -sf $(cat haproxy.pid)
done
