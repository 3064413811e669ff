//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
)

// The fabric sends each packet from or to a public address into the device, and routes it on when it comes back.
// It has been through NAT by then, and must not be taken for another connection.
const (
	divert = `
		sysctl -qw net.ipv4.conf.{all,distance}.rp_filter=0
		ip link set distance up txqueuelen 4096
		nft 'add table ip distance { chain again { type filter hook prerouting priority raw; iif distance notrack; }; }'
		ip route add default dev distance table 50
		ip rule add priority 50 iif distance lookup main
		ip rule add priority 51 to 198.51.100.0/24 lookup 50
		ip rule add priority 52 from 198.51.100.0/24 lookup 50`
	stopDiverting = `
		for priority in 52 51 50; do ip rule delete priority $priority; done
		nft delete table ip distance`
)

// AddDistance adds to the round trip between each member and each load balancer, until remove is called.
// It delays packets, so handshakes pay too. It needs no netem, but is too slow for bulk traffic.
func (l *Lab) AddDistance(ctx context.Context, roundTrip time.Duration) (remove func() error, _ error) {
	tun := &netlink.Tuntap{
		LinkAttrs:  netlink.LinkAttrs{Name: "distance"},
		Mode:       netlink.TUNTAP_MODE_TUN,
		Flags:      netlink.TUNTAP_NO_PI,
		Queues:     1,
		NonPersist: true,
	}
	if err := l.fabric.within(func() error { return netlink.LinkAdd(tun) }); err != nil {
		return nil, fmt.Errorf("cannot make a TUN device: %w", err)
	}
	device := tun.Fds[0]
	if _, err := l.fabric.run(ctx, divert); err != nil {
		return nil, errors.Join(err, device.Close())
	}
	var delaying sync.WaitGroup
	delaying.Go(func() { delayPackets(device, roundTrip/2) })
	return func() error {
		defer delaying.Wait()
		_, err := l.fabric.run(context.WithoutCancel(ctx), stopDiverting)
		return errors.Join(err, device.Close())
	}, nil
}

// delayPackets gives each packet back to a device after a delay, in order, until the device is closed.
func delayPackets(device *os.File, delay time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	inFlight := make(chan packet, 4096)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 64<<10)
		for n, err := device.Read(buffer); err == nil; n, err = device.Read(buffer) {
			inFlight <- packet{time.Now().Add(delay), slices.Clone(buffer[:n])}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = device.Write(p.data) // One that cannot be sent is lost like any other.
	}
}
