//go:build lab

package datapath

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/datapath/kernel"
)

// TestMain runs the tests again in namespaces of their own.
func TestMain(m *testing.M) {
	if os.Getenv("ATOLL_ISOLATED") != "" {
		os.Exit(m.Run())
	}
	const script = `mount -t tmpfs run /run; ip link set lo up; exec "$@"`
	cmd := exec.Command("unshare", append([]string{"--net", "--mount", "sh", "-ec", script, "sh"}, os.Args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "ATOLL_ISOLATED=1")
	if err := cmd.Run(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

type node struct {
	*WithT
	*kernel.Kernel
}

// newNode also checks that Cleanup leaves the kernel as it was.
func newNode(t *testing.T) node {
	n := node{NewWithT(t), &kernel.Kernel{StateDir: t.TempDir()}}
	before := n.state()
	t.Cleanup(func() {
		n.Expect(n.Cleanup()).Error().NotTo(HaveOccurred())
		n.Expect(n.state()).To(Equal(before))
		n.Expect(os.ReadDir(n.StateDir)).To(BeEmpty())
	})
	return n
}

func (n node) sh(script string) string {
	printed, err := exec.Command("bash", "-euc", script).CombinedOutput()
	n.Expect(err).NotTo(HaveOccurred(), "%s", printed)
	return string(printed)
}

// state is what the usual tools show, but for what the kernel chooses or is slow to settle.
func (n node) state() string {
	return n.sh(`{
			ip -o link | cut -d' ' -f2,4,5
			ip -o address | grep -v fe80 | cut -d' ' -f2- | tr -s ' '
			ip rule
			ip -6 rule
			ip route show table all proto 171
			ip -6 route show table all proto 171
			ip neighbour show nud permanent
			bridge fdb | grep dst
		} 2>&1 | sort
		nft list ruleset`)
}

// settle applies the plan, and checks that applying it again writes nothing.
func (n node) settle(f datapath.Facts) {
	_, err := n.Apply(datapath.Make(f))
	n.Expect(err).NotTo(HaveOccurred())
	n.Expect(n.Apply(datapath.Make(f))).To(BeEmpty())
}

// reconfigured is the gateway with another port, another MTU and other peers.
func reconfigured(mode v1alpha1.TunnelMode) datapath.Facts {
	f := west(gateway, mode)
	f.Set.Status.Tunnel.Port = 5000
	f.Set.Status.Tunnel.MTU = 1300
	f.Imports = []v1alpha1.ClusterInfoImport{
		peer("east", "198.51.100.2", "10.101.0.0/17"),
		peer("north", "203.0.113.1", "203.0.113.0/24"),
	}
	f.Imports[0].Spec.Gateways[0].Port = 4500
	return f
}

// overIPv6 is the gateway where Nodes and gateways have only IPv6 addresses.
func overIPv6(mode v1alpha1.TunnelMode) datapath.Facts {
	f := west(gateway, mode)
	f.Gateway.Spec.GatewayIP = "2001:db8::11"
	f.Imports[0].Spec.Gateways[0].GatewayIP = "2001:db8:1::1"
	for i := range f.Nodes {
		f.Nodes[i].Status.Addresses[0].Address = fmt.Sprint("2001:db8::1", i)
	}
	return f
}

func TestAnyPlanFollowsAnyOther(t *testing.T) {
	var all []datapath.Facts
	for _, mode := range []v1alpha1.TunnelMode{v1alpha1.TunnelVXLAN, v1alpha1.TunnelWireGuard, v1alpha1.TunnelNone} {
		all = append(all,
			west(worker, mode), west(standby, mode), west(gateway, mode), reconfigured(mode), overIPv6(mode))
	}
	n := newNode(t)
	for _, f := range all {
		n.settle(datapath.Facts{})
		n.settle(f)
		afresh := n.state()
		for i := 0; i < len(all); i += 2 {
			n.settle(all[i])
			n.settle(f)
			n.Expect(n.state()).To(Equal(afresh))
		}
	}
}

func TestARestartWritesNothing(t *testing.T) {
	n := newNode(t)
	f := west(gateway, v1alpha1.TunnelVXLAN)
	n.settle(f)
	n.Expect((&kernel.Kernel{StateDir: n.StateDir}).Apply(datapath.Make(f))).To(BeEmpty())
}

func TestDriftIsRepaired(t *testing.T) {
	for _, mode := range []v1alpha1.TunnelMode{v1alpha1.TunnelVXLAN, v1alpha1.TunnelWireGuard} {
		n := newNode(t)
		f := west(gateway, mode)
		n.settle(f)
		want := n.state()
		for _, drift := range []string{
			"ip link delete atoll-wan",
			"ip link set atoll-local down",
			"ip link set atoll-wan mtu 1300",
			"ip address flush dev atoll-wan",
			"ip link set atoll-local address 02:00:00:00:00:01",
			"ip neighbour flush dev atoll-local nud permanent",
			"ip route flush table 4872",
			"ip route replace 10.101.0.0/16 dev lo table 4872 metric 1",
			"ip rule delete priority 72",
			"nft flush ruleset",
			"nft flush chain inet atoll leave",
			"nft insert rule inet atoll arrive drop",
			"nft flush set inet atoll peers4",
		} {
			n.sh(drift)
			n.settle(f)
			n.Expect(n.state()).To(Equal(want), drift)
		}
		n.settle(datapath.Facts{})
	}
}

func TestNothingLeavesWhenTheTunnelIsGone(t *testing.T) {
	n := newNode(t)
	n.settle(west(gateway, v1alpha1.TunnelWireGuard))
	n.sh("ip route add default dev lo; ip link delete atoll-wan")
	defer n.sh("ip route delete default")
	n.Expect(n.sh("ip route get 10.103.0.1")).To(ContainSubstring("dev lo"))
	n.sh("! ip route get 10.101.0.1")
}

func TestOthersAreLeftAlone(t *testing.T) {
	someoneElse := node{WithT: NewWithT(t)}
	someoneElse.sh(`ip link add atoll-wan type bridge
		ip rule add priority 72 to 10.9.0.0/16 lookup 4872
		ip route add blackhole 10.9.0.0/16 table 4872
		nft add table inet other`)
	t.Cleanup(func() {
		someoneElse.sh(`ip link delete atoll-wan
			ip rule delete priority 72
			ip route delete 10.9.0.0/16 table 4872
			nft delete table inet other`)
	})
	n := newNode(t)
	_, err := n.Apply(datapath.Make(west(gateway, v1alpha1.TunnelVXLAN)))
	n.Expect(err).To(MatchError(ContainSubstring("someone else's device")))
	n.Expect(n.Blackholes()).To(ContainElement(HaveField("String()", "10.101.0.0/16")))
}

func TestALargeSetFits(t *testing.T) {
	n := newNode(t)
	f := west(gateway, v1alpha1.TunnelWireGuard)
	for i := range 200 {
		var cidrs []string
		for j := range 20 {
			cidrs = append(cidrs, fmt.Sprintf("11.%d.%d.0/24", i, 2*j))
		}
		f.Imports = append(f.Imports, peer(fmt.Sprint("peer-", i), fmt.Sprint("203.0.113.", i), cidrs...))
	}
	n.settle(f)
}
