package kernel

import (
	"fmt"

	"github.com/google/nftables"

	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/ingress"
)

// The chains of the table.
var (
	arrive = newChain("arrive", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, *nftables.ChainPriorityRaw)
	// It comes after conntrack and before any NAT, so a NodePort or a hostPort is no way in.
	enter  = newChain("enter", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, *nftables.ChainPriorityMangle)
	admit  = &nftables.Chain{Table: table, Name: "admit"}
	listen = newChain("listen", nftables.ChainTypeFilter, nftables.ChainHookInput, *nftables.ChainPriorityFilter)
	clamp  = newChain("clamp", nftables.ChainTypeFilter, nftables.ChainHookForward, *nftables.ChainPriorityMangle)
	// The first nat chain that maps a connection wins, and CNIs masquerade at the usual priority.
	leave = newChain("leave", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource-10)
)

// compose returns the nftables table for a plan, without its openings.
func compose(plan datapath.Plan, restrictions []ingress.Restriction) *ruleset {
	t := &ruleset{chains: []*nftables.Chain{arrive, enter, admit, bar, listen, clamp, leave}}
	for _, f := range families {
		t.addAddressRules(f, plan.Firewall)
		t.addRestrictions(f, restrictions)
		t.addIngressRules(f, plan.Firewall)
		for _, d := range plan.Devices {
			t.addDeviceRules(f, d, plan.Firewall)
		}
	}
	return t
}

// The sets that several groups of rules use, without their family.
const ownSet, peersSet, transitSet = "own", "peers", "transit"

// addAddressRules decides whose packets may come through the tunnel, what is tracked, and which source a packet has.
func (t *ruleset) addAddressRules(f family, firewall *datapath.Firewall) {
	own := t.addSet(f, ownSet, firewall.Own)
	peers := t.addSet(f, peersSet, firewall.Peers)
	transit := t.addSet(f, transitSet, firewall.Transit)

	t.addRule(f, arrive, "only peers come through the tunnel", fromWAN, f.notIn(f.saddr, peers), refuse(WrongSource))
	t.addRule(f, arrive, "and only to our Pods", fromWAN, f.notIn(f.daddr, own), refuse(NotExported))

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

// addIngressRules decides which connections a peer may open. A gateway leaves that to the Node that has the address.
func (t *ruleset) addIngressRules(f family, firewall *datapath.Firewall) {
	own, peers, transit := ownSet+f.name, peersSet+f.name, transitSet+f.name
	nodes := t.addSet(f, "nodes", firewall.Nodes)
	probers := t.addSet(f, "probers", firewall.Probers)

	t.addRule(f, enter, "what stands goes on", established, accept)
	t.addRule(f, enter, "judge what comes from a peer", f.in(f.saddr, peers), f.in(f.daddr, own), goTo(admit))
	t.addRule(f, enter, "or through the gateway", fromLocal, f.notIn(f.daddr, peers), goTo(admit))

	for _, probed := range firewall.Probed {
		if f.has(probed) {
			t.addRule(f, admit, "answer probes to "+probed.String(),
				f.in(f.saddr, probers), f.is(f.daddr, probed), ping, accept)
		}
	}
	t.addRule(f, admit, "nothing else is for this Node", notForwarded, refuse(ToNode))
	t.addRule(f, admit, "or for another Node", f.in(f.daddr, nodes), refuse(ToNode))
	t.addRule(f, admit, "only peers connect", f.notIn(f.saddr, peers), refuse(WrongSource))
	t.addRule(f, admit, "and only from their Pods", f.in(f.saddr, probers), refuse(WrongSource))
	t.addRule(f, admit, "other Nodes judge for their Pods", f.in(f.daddr, transit), accept)
	if firewall.AllPods {
		t.addRule(f, admit, "all Pods are open", f.in(f.daddr, own), accept)
	} else {
		t.addRule(f, admit, "exported endpoints are open", f.toOpening(f.openSet().Name), accept)
	}
	t.addRule(f, admit, "the rest is closed", refuse(NotExported))
}

// addDeviceRules clamps TCP to the device's MTU, and guards the port of a VXLAN device.
func (t *ruleset) addDeviceRules(f family, d datapath.Device, firewall *datapath.Firewall) {
	t.addRule(f, clamp, fmt.Sprintf("fit TCP into %s, MTU %d", d.Name, d.MTU),
		leavesBy(d.Name), clampTo(d.MTU-f.headers))
	switch {
	case d.Name == datapath.Local:
		t.addRule(f, listen, fmt.Sprintf("no stranger sends to %s, port %d", d.Name, d.Port),
			udpTo(d.Port), f.notIn(f.saddr, t.addSet(f, d.Name, firewall.Senders)), refuse(WrongSource))
	case !d.WireGuard:
		for _, inner := range families {
			t.addRule(f, listen, fmt.Sprintf("a peer brings its own IPv%s packets to port %d", inner.name, d.Port),
				udpTo(d.Port), f.brings(inner, t.addPairs(f, inner, firewall.Gateways)), accept)
		}
		t.addRule(f, listen, fmt.Sprintf("nothing else comes to port %d", d.Port), udpTo(d.Port), refuse(WrongSource))
	}
}
