package kernel

import (
	"fmt"

	"github.com/google/nftables"

	"atoll.dev/atoll/internal/network/datapath"
)

// The chains of the table.
var (
	arrive = newChain("arrive", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, *nftables.ChainPriorityRaw)
	listen = newChain("listen", nftables.ChainTypeFilter, nftables.ChainHookInput, *nftables.ChainPriorityFilter)
	clamp  = newChain("clamp", nftables.ChainTypeFilter, nftables.ChainHookForward, *nftables.ChainPriorityMangle)
	// The first nat chain that maps a connection wins, and CNIs masquerade at the usual priority.
	leave = newChain("leave", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource-10)
)

// compose returns the nftables table for a plan.
func compose(plan datapath.Plan) *ruleset {
	t := &ruleset{chains: []*nftables.Chain{arrive, listen, clamp, leave}}
	for _, f := range families {
		t.addAddressRules(f, plan.Firewall)
		for _, d := range plan.Devices {
			t.addDeviceRules(f, d, plan.Firewall)
		}
	}
	return t
}

// addAddressRules decides what may come through the tunnel, what is tracked, and which source a packet has.
func (t *ruleset) addAddressRules(f family, firewall *datapath.Firewall) {
	own := t.addSet(f, "own", firewall.Own)
	peers := t.addSet(f, "peers", firewall.Peers)
	transit := t.addSet(f, "transit", firewall.Transit)

	t.addRule(f, arrive, "only peers come through the tunnel", fromWAN, f.notIn(f.saddr, peers), drop)
	t.addRule(f, arrive, "and only to our Pods", fromWAN, f.notIn(f.daddr, own), drop)

	// A new gateway meets connections in mid-stream, and kube-proxy drops what conntrack calls invalid.
	t.addRule(f, arrive, "do not track what passes out", f.in(f.saddr, transit), f.in(f.daddr, peers), notrack)
	t.addRule(f, arrive, "do not track what passes in", f.in(f.saddr, peers), f.in(f.daddr, transit), notrack)

	t.addRule(f, leave, "keep the address of our Pods", f.in(f.saddr, own), f.in(f.daddr, peers), f.keepSource())
	t.addRule(f, leave, "keep the address of their Pods", f.in(f.saddr, peers), f.in(f.daddr, own), f.keepSource())
	for _, source := range firewall.Sources {
		if f.has(source) {
			t.addRule(f, leave, "send all else from "+source.String(), f.in(f.daddr, peers), f.setSource(source))
		}
	}
}

// addDeviceRules clamps TCP to the device's MTU, and guards the port of a VXLAN device.
func (t *ruleset) addDeviceRules(f family, d datapath.Device, firewall *datapath.Firewall) {
	t.addRule(f, clamp, fmt.Sprintf("fit TCP into %s, MTU %d", d.Name, d.MTU),
		leavesBy(d.Name), clampTo(d.MTU-f.headers))
	if senders := firewall.Senders[d.Name]; senders != nil {
		t.addRule(f, listen, fmt.Sprintf("no stranger sends to %s, port %d", d.Name, d.Port),
			udpTo(d.Port), f.notIn(f.saddr, t.addSet(f, d.Name, senders)), drop)
	}
}
