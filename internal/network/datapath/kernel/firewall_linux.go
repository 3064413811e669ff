package kernel

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/datapath"
)

// family is what differs between the rules for IPv4 and those for IPv6.
type family struct {
	name         string
	protocol     byte
	address      nftables.SetDatatype
	saddr, daddr uint32
	// headers is the size of the IP and the TCP header.
	headers int
}

var families = []family{{"4", unix.NFPROTO_IPV4, nftables.TypeIPAddr, 12, 16, 40}, {"6", unix.NFPROTO_IPV6, nftables.TypeIP6Addr, 8, 24, 60}}

// compose returns the nftables table for a plan.
func compose(plan datapath.Plan) *ruleset {
	t := &ruleset{}
	arrive := t.chain("arrive", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, *nftables.ChainPriorityRaw)
	listen := t.chain("listen", nftables.ChainTypeFilter, nftables.ChainHookInput, *nftables.ChainPriorityFilter)
	clamp := t.chain("clamp", nftables.ChainTypeFilter, nftables.ChainHookForward, *nftables.ChainPriorityMangle)
	// The first nat chain that maps a connection wins, and CNIs masquerade at the usual priority.
	leave := t.chain("leave", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource-10)
	drop, notrack := []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}, []expr.Any{&expr.Notrack{}}

	for _, f := range families {
		rule := func(chain *nftables.Chain, comment string, parts ...[]expr.Any) {
			t.rule(chain, "IPv"+f.name+": "+comment, slices.Concat(meta(expr.MetaKeyNFPROTO, f.protocol), slices.Concat(parts...)))
		}
		own, peers, transit := t.set(f, "own", plan.Firewall.Own), t.set(f, "peers", plan.Firewall.Peers), t.set(f, "transit", plan.Firewall.Transit)
		fromWAN := meta(expr.MetaKeyIIFNAME, deviceName(datapath.WAN)...)

		rule(arrive, "only peers come through the tunnel", fromWAN, f.in(f.saddr, peers, false), drop)
		rule(arrive, "and only to our Pods", fromWAN, f.in(f.daddr, own, false), drop)
		// A new gateway meets connections in mid-stream, and kube-proxy drops what conntrack calls invalid.
		rule(arrive, "do not track what passes out", f.in(f.saddr, transit, true), f.in(f.daddr, peers, true), notrack)
		rule(arrive, "do not track what passes in", f.in(f.saddr, peers, true), f.in(f.daddr, transit, true), notrack)
		rule(leave, "keep the address of our Pods", f.in(f.saddr, own, true), f.in(f.daddr, peers, true), f.snat(f.load(f.saddr)))
		rule(leave, "keep the address of their Pods", f.in(f.saddr, peers, true), f.in(f.daddr, own, true), f.snat(f.load(f.saddr)))
		for _, source := range plan.Firewall.Sources {
			if f.has(source) {
				rule(leave, "send all else from "+source.String(), f.in(f.daddr, peers, true), f.snat(&expr.Immediate{Register: 1, Data: source.AsSlice()}))
			}
		}
		for _, d := range plan.Devices {
			rule(clamp, fmt.Sprintf("fit TCP into %s, MTU %d", d.Name, d.MTU), meta(expr.MetaKeyOIFNAME, deviceName(d.Name)...), clampTo(d.MTU-f.headers))
			if senders := plan.Firewall.Senders[d.Name]; senders != nil {
				rule(listen, fmt.Sprintf("no stranger sends to %s, port %d", d.Name, d.Port), udpTo(d.Port), f.in(f.saddr, t.set(f, d.Name, senders), false), drop)
			}
		}
	}
	return t
}

func deviceName(name string) []byte { return append([]byte(name), 0) }

func meta(key expr.MetaKey, value ...byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Register: 1, Data: value}}
}

func (f family) load(offset uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: f.address.Bytes}
}

// in matches if the address at offset is in a set, or is not.
func (f family) in(offset uint32, set string, is bool) []expr.Any {
	return []expr.Any{f.load(offset), &expr.Lookup{SourceRegister: 1, SetName: set, Invert: !is}}
}

func (f family) has(address netip.Addr) bool { return address.BitLen() == int(8*f.address.Bytes) }

// snat maps a connection's source to the address that to loads.
func (f family) snat(to expr.Any) []expr.Any {
	return []expr.Any{to, &expr.NAT{Type: expr.NATTypeSourceNAT, Family: uint32(f.protocol), RegAddrMin: 1}}
}

func udpTo(port uint16) []expr.Any {
	return append(meta(expr.MetaKeyL4PROTO, unix.IPPROTO_UDP),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Cmp{Register: 1, Data: binary.BigEndian.AppendUint16(nil, port)})
}

// clampTo is "tcp flags syn tcp option maxseg size set mss". The kernel only ever lowers it.
func clampTo(mss int) []expr.Any {
	const flags, syn, maxseg = 13, 2, 2
	return append(meta(expr.MetaKeyL4PROTO, unix.IPPROTO_TCP),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: flags, Len: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{syn}, Xor: []byte{0}},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: []byte{0}},
		&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, uint16(mss))},
		&expr.Exthdr{SourceRegister: 1, Op: expr.ExthdrOpTcpopt, Type: maxseg, Offset: 2, Len: 2})
}

// set adds the addresses of one family to the table, and returns the set's name.
func (t *ruleset) set(f family, name string, addresses *netipx.IPSet) string {
	s := set{Set: &nftables.Set{Table: table, Name: name + f.name, KeyType: f.address, Interval: true}}
	for _, span := range addresses.Ranges() {
		if !f.has(span.From()) {
			continue
		}
		if s.elements = append(s.elements, nftables.SetElement{Key: span.From().AsSlice()}); span.To().Next().IsValid() {
			s.elements = append(s.elements, nftables.SetElement{Key: span.To().Next().AsSlice(), IntervalEnd: true})
		}
	}
	t.sets = append(t.sets, s)
	return s.Name
}
