package echo

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/mdlayher/socket"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Way is where a Node takes the packets that a Pod sends to an address outside the cluster.
type Way int

// The values of Way.
const (
	// Unanswered tells nothing: the Pod has sent no packet.
	Unanswered Way = iota
	// Routed packets reach the kernel's routing and its firewall.
	Routed
	// Bypassed packets are taken elsewhere before that, as by a BPF program or a virtual switch.
	Bypassed
)

// stranger is an address that nobody has, and how to find the packets for it.
type stranger struct {
	address netip.Addr
	// saddr and daddr are the offsets in the IP header of the last four bytes of each address.
	saddr, daddr uint32
	etherType    uint16
	// level and transparent are the socket option that lets us send from it.
	level, transparent int
}

// These are the dummy address of RFC 7600, and one in the discard prefix of RFC 6666.
var (
	stranger4 = stranger{netip.MustParseAddr("192.0.0.8"), 12, 16, unix.ETH_P_IP, unix.SOL_IP, unix.IP_TRANSPARENT}
	stranger6 = stranger{
		netip.MustParseAddr("100::4871:4871"), 20, 36, unix.ETH_P_IPV6, unix.SOL_IPV6, unix.IPV6_TRANSPARENT,
	}
)

const (
	discardPort = 9
	// answerTimeout is short, since a tap costs every packet of the Node a little.
	answerTimeout = 200 * time.Millisecond
	// routingTimeout is long, since its end is taken as proof.
	routingTimeout = time.Second
)

// FindWay finds out what this Node does with the packets of one of its Pods. It changes nothing on the Node.
//
// It sends a datagram to a closed port of the Pod, from an address that nobody has, and the Pod's kernel refuses it.
// A tap hears that answer as soon as it leaves the Pod. A socket for IP hears it only if it is handed to IP.
func FindWay(pod netip.Addr) (Way, error) {
	from := stranger4
	if pod.Is6() {
		from = stranger6
	}
	tap, err := from.listen(unix.ETH_P_ALL, pod)
	if err != nil {
		return Unanswered, err
	}
	defer tap.Close()
	routing, err := from.listen(from.etherType, pod)
	if err != nil {
		return Unanswered, err
	}
	defer routing.Close()

	if err := from.knock(pod); err != nil {
		return Unanswered, err
	}
	switch {
	case !hears(tap, answerTimeout):
		return Unanswered, nil
	case !hears(routing, routingTimeout):
		return Bypassed, nil
	}
	return Routed, nil
}

// listen returns a socket that hears only what a Pod sends to the stranger.
func (s stranger) listen(etherType uint16, pod netip.Addr) (*socket.Conn, error) {
	filter, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: s.saddr, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: lastWord(pod), SkipTrue: 3},
		bpf.LoadAbsolute{Off: s.daddr, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: lastWord(s.address), SkipTrue: 1},
		bpf.RetConstant{Val: 1},
		bpf.RetConstant{Val: 0},
	})
	if err != nil {
		return nil, err
	}
	// It hears nothing until it is bound, so no packet gets in ahead of the filter.
	c, err := socket.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, 0, "way", nil)
	if err != nil {
		return nil, err
	}
	err = errors.Join(c.SetBPF(filter), c.Bind(&unix.SockaddrLinklayer{Protocol: inNetworkOrder(etherType)}))
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func lastWord(address netip.Addr) uint32 {
	whole := address.As16()
	return binary.BigEndian.Uint32(whole[12:])
}

func (s stranger) knock(pod netip.Addr) error {
	dialer := net.Dialer{
		LocalAddr: net.UDPAddrFromAddrPort(netip.AddrPortFrom(s.address, 0)),
		Control: func(_, _ string, raw syscall.RawConn) error {
			var refused error
			err := raw.Control(func(fd uintptr) { refused = unix.SetsockoptInt(int(fd), s.level, s.transparent, 1) })
			return errors.Join(err, refused)
		},
	}
	conn, err := dialer.Dial("udp", netip.AddrPortFrom(pod, discardPort).String())
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write([]byte("atoll"))
	return err
}

func hears(c *socket.Conn, within time.Duration) bool {
	if c.SetReadDeadline(time.Now().Add(within)) != nil {
		return false
	}
	_, err := c.Read(make([]byte, 1))
	return err == nil
}
