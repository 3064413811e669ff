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
	// headers is the size of the IP and the TCP header.
	headers int
}

var families = []family{
	{name: "4", protocol: unix.NFPROTO_IPV4, address: nftables.TypeIPAddr, saddr: 12, daddr: 16, headers: 40},
	{name: "6", protocol: unix.NFPROTO_IPV6, address: nftables.TypeIP6Addr, saddr: 8, daddr: 24, headers: 60},
}

func (f family) has(address netip.Addr) bool { return address.BitLen() == int(8*f.address.Bytes) }

var (
	drop    = []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}
	notrack = []expr.Any{&expr.Notrack{}}
	fromWAN = meta(expr.MetaKeyIIFNAME, []byte(datapath.WAN+"\x00")...)
)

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
	return append(meta(expr.MetaKeyL4PROTO, unix.IPPROTO_UDP),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Cmp{Register: 1, Data: binary.BigEndian.AppendUint16(nil, port)})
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
