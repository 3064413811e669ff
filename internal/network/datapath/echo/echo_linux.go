package echo

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/mdlayher/socket"
	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/datapath"
)

// Listener is told of the packets that come in.
type Listener interface {
	// Answered is for an answer to a probe. Only a ping has a round trip.
	Answered(key datapath.ProbeKey, roundTrip time.Duration)
	// Claimed is for a peer's ProbeCandidate. The key is that of our own probe of its sender.
	Claimed(key datapath.ProbeKey, term datapath.Term)
}

// Sockets are one for pings and one for ARP.
type Sockets struct {
	ping, arp *socket.Conn
	// epoch is what the time in a ping counts from.
	epoch time.Time
}

// bufferSize is for thousands of Nodes. Probes to a dead one stay charged to the socket, and must not crowd out others.
const bufferSize = 16 << 20

var etherTypeARP = inNetworkOrder(unix.ETH_P_ARP)

// inNetworkOrder returns an EtherType as packet sockets want it.
func inNetworkOrder(etherType uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, etherType))
}

// Listen tells listener of what comes in, until Close.
func Listen(listener Listener) (*Sockets, error) {
	ping, err := open(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP)
	if err != nil {
		return nil, err
	}
	arp, err := open(unix.AF_PACKET, unix.SOCK_DGRAM, int(etherTypeARP))
	if err != nil {
		return nil, errors.Join(err, ping.Close())
	}
	s := &Sockets{ping: ping, arp: arp, epoch: time.Now()}
	go readAll(ping, func(packet []byte) { s.parsePing(packet, listener) })
	go readAll(arp, func(packet []byte) { parseARP(packet, listener) })
	return s, nil
}

func open(domain, kind, protocol int) (*socket.Conn, error) {
	c, err := socket.Socket(domain, kind, protocol, "probes", nil)
	if err != nil {
		return nil, err
	}
	return c, errors.Join(c.SetReadBuffer(bufferSize), c.SetWriteBuffer(bufferSize))
}

func readAll(c *socket.Conn, parse func([]byte)) {
	packet := make([]byte, 128)
	for n, err := c.Read(packet); err == nil; n, err = c.Read(packet) {
		parse(packet[:n])
	}
}

// Close ends Listen.
func (s *Sockets) Close() error { return errors.Join(s.ping.Close(), s.arp.Close()) }

// Send sends one round. A probe that cannot be sent is lost like any other.
func (s *Sockets) Send(probes []datapath.Probe) {
	if len(probes) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	local, _ := net.InterfaceByName(datapath.Local)
	for _, p := range probes {
		if p.Endpoint.IsValid() {
			_ = s.sendPing(ctx, p)
		} else if p.MAC != (datapath.MAC{}) && local != nil {
			_ = s.sendARP(ctx, p, local)
		}
	}
}

// The IDs of pings. Each has one number as its data.
const (
	// timeID has the time, which the answer brings back.
	timeID = 4871
	// termID has the sender's Term. Members of different releases must agree on it.
	termID = 4872
)

func (s *Sockets) sendPing(ctx context.Context, p datapath.Probe) error {
	id, number := timeID, uint64(time.Since(s.epoch))
	if p.Kind == datapath.ProbeCandidate {
		id, number = termID, uint64(p.Term)
	}
	echo := &icmp.Echo{ID: id, Data: binary.BigEndian.AppendUint64(nil, number)}
	packet, _ := (&icmp.Message{Type: ipv4.ICMPTypeEcho, Body: echo}).Marshal(nil)
	source := unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: p.From.As4()})
	_, err := s.ping.Sendmsg(ctx, packet, source, &unix.SockaddrInet4{Addr: p.To.As4()}, 0)
	return err
}

func (s *Sockets) parsePing(packet []byte, listener Listener) {
	header, err := ipv4.ParseHeader(packet)
	if err != nil {
		return
	}
	message, err := icmp.ParseMessage(unix.IPPROTO_ICMP, packet[header.Len:])
	if err != nil {
		return
	}
	echo, isEcho := message.Body.(*icmp.Echo)
	if !isEcho || len(echo.Data) != 8 {
		return
	}
	number := binary.BigEndian.Uint64(echo.Data)
	key := datapath.ProbeKey{
		From: netip.AddrFrom4([4]byte(header.Dst.To4())),
		To:   netip.AddrFrom4([4]byte(header.Src.To4())),
	}
	switch {
	case message.Type == ipv4.ICMPTypeEchoReply && echo.ID == timeID:
		listener.Answered(key, time.Since(s.epoch)-time.Duration(number))
	case message.Type == ipv4.ICMPTypeEcho && echo.ID == termID:
		listener.Claimed(key, datapath.Term(number))
	}
}

// arp is a packet of RFC 826, for IPv4 on Ethernet.
type arp struct {
	Hardware, Protocol   uint16
	MACSize, AddressSize uint8
	Operation            uint16
	SenderMAC            datapath.MAC
	Sender               [4]byte
	TargetMAC            datapath.MAC
	Target               [4]byte
}

const arpRequest, arpReply = 1, 2

// sendARP names no sender's address, as a check for duplicates does. A kernel answers that without any route.
func (s *Sockets) sendARP(ctx context.Context, p datapath.Probe, device *net.Interface) error {
	request := arp{
		Hardware: unix.ARPHRD_ETHER, Protocol: unix.ETH_P_IP, MACSize: 6, AddressSize: 4,
		Operation: arpRequest, Target: p.To.As4(),
	}
	copy(request.SenderMAC[:], device.HardwareAddr)
	packet, _ := binary.Append(nil, binary.BigEndian, request) // Its size is fixed.
	to := &unix.SockaddrLinklayer{Protocol: etherTypeARP, Ifindex: device.Index, Halen: 6}
	copy(to.Addr[:], p.MAC[:])
	return s.arp.Sendto(ctx, packet, 0, to)
}

func parseARP(packet []byte, listener Listener) {
	var reply arp
	if _, err := binary.Decode(packet, binary.BigEndian, &reply); err == nil && reply.Operation == arpReply {
		listener.Answered(datapath.ProbeKey{To: netip.AddrFrom4(reply.Sender), MAC: reply.SenderMAC}, 0)
	}
}
