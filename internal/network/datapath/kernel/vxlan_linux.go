package kernel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/datapath"
)

// vni is the same for both devices, which their ports tell apart.
const vni = 4871

func addVXLAN(d datapath.Device) error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.Group, attrs.MTU, attrs.HardwareAddr = d.Name, group, d.MTU, d.MAC[:]
	return netlink.LinkAdd(&netlink.Vxlan{
		LinkAttrs: attrs,
		VxlanId:   vni,
		Port:      int(d.Port),
		SrcAddr:   d.Underlay.AsSlice(),
	})
}

func sameVXLAN(link *netlink.Vxlan, d datapath.Device) bool {
	underlay := addrOf(link.SrcAddr)
	if !underlay.IsValid() {
		// The kernel does not tell the family of an unspecified address. The MAC address follows from it.
		return link.Port == int(d.Port) && d.Underlay.IsUnspecified() && bytes.Equal(link.HardwareAddr, d.MAC[:])
	}
	return link.Port == int(d.Port) && underlay == d.Underlay
}

// neighbour ties an address to a MAC address: a hop, or with fdb the endpoint to which that MAC's frames go.
type neighbour struct {
	fdb     bool
	address netip.Addr
	mac     datapath.MAC
}

// existingNeighbours returns the permanent entries of a device.
func existingNeighbours(index int) (map[neighbour]netlink.Neigh, error) {
	hops, hopsErr := dump(func() ([]netlink.Neigh, error) { return netlink.NeighList(index, netlink.FAMILY_ALL) })
	endpoints, fdbErr := dump(func() ([]netlink.Neigh, error) { return netlink.NeighList(index, unix.AF_BRIDGE) })
	existing := map[neighbour]netlink.Neigh{}
	for _, n := range append(hops, endpoints...) {
		if n.State&netlink.NUD_PERMANENT != 0 && len(n.HardwareAddr) == len(datapath.MAC{}) {
			existing[neighbour{n.Family == unix.AF_BRIDGE, addrOf(n.IP), datapath.MAC(n.HardwareAddr)}] = n
		}
	}
	return existing, errors.Join(hopsErr, fdbErr)
}

// syncNeighbours tells the device of its remotes, so that it never has to flood or learn.
func (r *run) syncNeighbours(index int, d datapath.Device) {
	existing, err := existingNeighbours(index)
	if !r.ok(err, "read the neighbours of "+d.Name) {
		return
	}
	// A write replaces the entry of the same hop, or of the same MAC address, so only that is the key here.
	wanted := map[neighbour]bool{}
	for _, remote := range d.Remotes {
		wanted[neighbour{fdb: true, mac: remote.MAC}] = true
		if _, ok := existing[neighbour{fdb: true, address: remote.Endpoint.Addr(), mac: remote.MAC}]; !ok {
			r.wrote(setEndpoint(index, remote), fmt.Sprintf("add the endpoint %s to %s", remote.Endpoint, d.Name))
		}
		for _, hop := range remote.Hops {
			wanted[neighbour{address: hop}] = true
			if _, ok := existing[neighbour{address: hop, mac: remote.MAC}]; !ok {
				r.wrote(setHop(index, hop, remote.MAC), fmt.Sprintf("add the hop %s to %s", hop, d.Name))
			}
		}
	}
	for key, n := range existing {
		if key.fdb && !wanted[neighbour{fdb: true, mac: key.mac}] {
			r.removeLater(fmt.Sprintf("remove the endpoint %s from %s", key.address, d.Name),
				func() error { return deleteEndpoint(index, key.mac) })
		} else if !key.fdb && !wanted[neighbour{address: key.address}] {
			r.removeLater(fmt.Sprintf("remove the hop %s from %s", key.address, d.Name),
				func() error { return netlink.NeighDel(&n) })
		}
	}
}

func setHop(index int, hop netip.Addr, mac datapath.MAC) error {
	return netlink.NeighSet(&netlink.Neigh{
		LinkIndex:    index,
		State:        netlink.NUD_PERMANENT,
		IP:           hop.AsSlice(),
		HardwareAddr: mac[:],
	})
}

// setEndpoint writes an entry of the forwarding database. The library's own call has no port, which a peer behind a NAT
// needs.
func setEndpoint(index int, remote datapath.Remote) error {
	return execute(unix.RTM_NEWNEIGH, unix.NLM_F_CREATE|unix.NLM_F_REPLACE, fdbHeader(index),
		nl.NewRtAttr(netlink.NDA_DST, remote.Endpoint.Addr().AsSlice()),
		nl.NewRtAttr(netlink.NDA_PORT, binary.BigEndian.AppendUint16(nil, remote.Endpoint.Port())),
		nl.NewRtAttr(netlink.NDA_LLADDR, remote.MAC[:]))
}

func deleteEndpoint(index int, mac datapath.MAC) error {
	return execute(unix.RTM_DELNEIGH, 0, fdbHeader(index), nl.NewRtAttr(netlink.NDA_LLADDR, mac[:]))
}

func fdbHeader(index int) *netlink.Ndmsg {
	return &netlink.Ndmsg{
		Family: unix.AF_BRIDGE,
		Index:  uint32(index),
		State:  netlink.NUD_PERMANENT,
		Flags:  netlink.NTF_SELF,
	}
}
