package kernel

import (
	"encoding/binary"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/datapath"
)

// family is what differs between the rules for IPv4 and those for IPv6.
type family struct {
	name     string
	protocol byte
	address  nftables.SetDatatype
	// saddr and daddr are the offsets of the source and the destination address in the IP header.
	saddr, daddr uint32
	etherType    uint16
	// headers is the size of the IP and the TCP header.
	headers int
}

var families = []family{
	{
		name: "4", protocol: unix.NFPROTO_IPV4, address: nftables.TypeIPAddr,
		saddr: 12, daddr: 16, etherType: unix.ETH_P_IP, headers: 40,
	},
	{
		name: "6", protocol: unix.NFPROTO_IPV6, address: nftables.TypeIP6Addr,
		saddr: 8, daddr: 24, etherType: unix.ETH_P_IPV6, headers: 60,
	},
}

func (f family) has(address netip.Addr) bool { return address.BitLen() == int(8*f.address.Bytes) }

var (
	accept    = []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}}
	notrack   = []expr.Any{&expr.Notrack{}}
	fromWAN   = meta(expr.MetaKeyIIFNAME, []byte(datapath.WAN+"\x00")...)
	fromLocal = meta(expr.MetaKeyIIFNAME, []byte(datapath.Local+"\x00")...)

	// established is "ct state established,related".
	established = []expr.Any{
		&expr.Ct{Key: expr.CtKeySTATE, Register: 1},
		&expr.Bitwise{
			SourceRegister: 1, DestRegister: 1, Len: 4, Xor: make([]byte, 4),
			Mask: binary.NativeEndian.AppendUint32(nil, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED),
		},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: make([]byte, 4)},
	}
	// notForwarded is "fib daddr type != unicast": the packet is for this Node, or for all on a link.
	notForwarded = []expr.Any{
		&expr.Fib{Register: 1, FlagDADDR: true, ResultADDRTYPE: true},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: binary.NativeEndian.AppendUint32(nil, unix.RTN_UNICAST)},
	}
	ping = append(meta(expr.MetaKeyL4PROTO, unix.IPPROTO_ICMP), transportHas(0, icmpEcho)...)
)

const icmpEcho = 8

func goTo(chain *nftables.Chain) []expr.Any {
	return []expr.Any{&expr.Verdict{Kind: expr.VerdictGoto, Chain: chain.Name}}
}

// refuse counts the packet, and drops it.
func refuse(why Refusal) []expr.Any {
	return []expr.Any{
		&expr.Objref{Type: int(nftables.ObjTypeCounter), Name: string(why)},
		&expr.Verdict{Kind: expr.VerdictDrop},
	}
}

// transportHas matches some bytes at an offset from the transport header.
func transportHas(offset uint32, value ...byte) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: uint32(len(value))},
		&expr.Cmp{Register: 1, Data: value},
	}
}

func leavesBy(device string) []expr.Any { return meta(expr.MetaKeyOIFNAME, []byte(device+"\x00")...) }

// meta matches if a packet's metadata has a value.
func meta(key expr.MetaKey, value ...byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Register: 1, Data: value}}
}

func (f family) load(offset uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: f.address.Bytes}
}

// in matches if the address at offset is in a set.
func (f family) in(offset uint32, set string) []expr.Any {
	return []expr.Any{f.load(offset), &expr.Lookup{SourceRegister: 1, SetName: set}}
}

func (f family) notIn(offset uint32, set string) []expr.Any {
	return []expr.Any{f.load(offset), &expr.Lookup{SourceRegister: 1, SetName: set, Invert: true}}
}

func (f family) is(offset uint32, address netip.Addr) []expr.Any {
	return []expr.Any{f.load(offset), &expr.Cmp{Register: 1, Data: address.AsSlice()}}
}

// afterAddress returns the register that follows an address in register 1, where a set's key has several parts.
func (f family) afterAddress() uint32 { return unix.NFT_REG32_00 + f.address.Bytes/4 }

// toOpening is "daddr . meta l4proto . th dport @set".
func (f family) toOpening(set string) []expr.Any {
	return append(f.loadOpening(), &expr.Lookup{SourceRegister: 1, SetName: set})
}

func (f family) loadOpening() []expr.Any {
	return []expr.Any{
		f.load(f.daddr),
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: f.afterAddress()},
		&expr.Payload{DestRegister: f.afterAddress() + 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
	}
}

// vxlanInner is the offset of the inner IP header from the UDP header. The inner EtherType comes just before it.
const vxlanInner = 8 + 8 + 14

// brings matches a VXLAN packet whose sender, together with the source of the packet inside, is in a set.
func (f family) brings(inner family, set string) []expr.Any {
	return append(transportHas(vxlanInner-2, binary.BigEndian.AppendUint16(nil, inner.etherType)...),
		f.load(f.saddr),
		&expr.Payload{
			DestRegister: f.afterAddress(), Base: expr.PayloadBaseTransportHeader,
			Offset: vxlanInner + inner.saddr, Len: inner.address.Bytes,
		},
		&expr.Lookup{SourceRegister: 1, SetName: set})
}

// keepSource maps a connection's source to itself, so that no later chain masquerades it.
func (f family) keepSource() []expr.Any { return f.snat(f.load(f.saddr)) }

func (f family) setSource(to netip.Addr) []expr.Any {
	return f.snat(&expr.Immediate{Register: 1, Data: to.AsSlice()})
}

// snat maps a connection's source to the address that to loads.
func (f family) snat(to expr.Any) []expr.Any {
	return []expr.Any{to, &expr.NAT{Type: expr.NATTypeSourceNAT, Family: uint32(f.protocol), RegAddrMin: 1}}
}

func udpTo(port uint16) []expr.Any {
	return append(meta(expr.MetaKeyL4PROTO, unix.IPPROTO_UDP), transportHas(2, byte(port>>8), byte(port))...)
}

const (
	tcpFlagsOffset = 13
	tcpFlagSYN     = 2
	tcpOptionMSS   = 2
)

// clampTo is "tcp flags syn tcp option maxseg size set mss". The kernel only ever lowers it.
func clampTo(mss int) []expr.Any {
	return append(meta(expr.MetaKeyL4PROTO, unix.IPPROTO_TCP),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: tcpFlagsOffset, Len: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{tcpFlagSYN}, Xor: []byte{0}},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: []byte{0}},
		&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, uint16(mss))},
		&expr.Exthdr{SourceRegister: 1, Op: expr.ExthdrOpTcpopt, Type: tcpOptionMSS, Offset: 2, Len: 2})
}
