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
	return netlink.LinkAdd(&netlink.Vxlan{LinkAttrs: attrs, VxlanId: vni, Port: int(d.Port), SrcAddr: d.Underlay.AsSlice()})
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

// neighbours tells the device of its remotes, so that it never has to flood or learn.
func (r *run) neighbours(link netlink.Link, d datapath.Device) {
	index := link.Attrs().Index
	hops, noHops := dump(func() ([]netlink.Neigh, error) { return netlink.NeighList(index, netlink.FAMILY_ALL) })
	endpoints, noEndpoints := dump(func() ([]netlink.Neigh, error) { return netlink.NeighList(index, unix.AF_BRIDGE) })
	if !r.ok(errors.Join(noHops, noEndpoints), "read the neighbours of "+d.Name) {
		return
	}
	standing := map[neighbour]netlink.Neigh{}
	for _, n := range append(hops, endpoints...) {
		if n.State&netlink.NUD_PERMANENT != 0 && len(n.HardwareAddr) == len(datapath.MAC{}) {
			standing[neighbour{n.Family == unix.AF_BRIDGE, addrOf(n.IP), datapath.MAC(n.HardwareAddr)}] = n
		}
	}
	// A write replaces the entry of the same hop, or of the same MAC address.
	wanted := map[neighbour]bool{}
	for _, remote := range d.Remotes {
		wanted[neighbour{fdb: true, mac: remote.MAC}] = true
		if _, ok := standing[neighbour{true, remote.Endpoint.Addr(), remote.MAC}]; !ok {
			r.did(setEndpoint(index, remote), fmt.Sprintf("add the endpoint %s to %s", remote.Endpoint, d.Name))
		}
		for _, hop := range remote.Hops {
			wanted[neighbour{address: hop}] = true
			if _, ok := standing[neighbour{false, hop, remote.MAC}]; !ok {
				r.did(netlink.NeighSet(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: hop.AsSlice(), HardwareAddr: remote.MAC[:]}),
					fmt.Sprintf("add the hop %s to %s", hop, d.Name))
			}
		}
	}
	for key, n := range standing {
		if key.fdb && !wanted[neighbour{fdb: true, mac: key.mac}] {
			r.later(fmt.Sprintf("remove the endpoint %s from %s", key.address, d.Name), func() error { return fdb(unix.RTM_DELNEIGH, 0, index, key.mac) })
		} else if !key.fdb && !wanted[neighbour{address: key.address}] {
			r.later(fmt.Sprintf("remove the hop %s from %s", key.address, d.Name), func() error { return netlink.NeighDel(&n) })
		}
	}
}

func setEndpoint(index int, remote datapath.Remote) error {
	return fdb(unix.RTM_NEWNEIGH, unix.NLM_F_CREATE|unix.NLM_F_REPLACE, index, remote.MAC,
		nl.NewRtAttr(netlink.NDA_DST, remote.Endpoint.Addr().AsSlice()),
		nl.NewRtAttr(netlink.NDA_PORT, binary.BigEndian.AppendUint16(nil, remote.Endpoint.Port())))
}

// fdb writes an entry of the forwarding database. The library's own call has no port, which a peer behind a NAT needs.
func fdb(verb, flags, index int, mac datapath.MAC, attributes ...*nl.RtAttr) error {
	request := nl.NewNetlinkRequest(verb, flags|unix.NLM_F_ACK)
	request.AddData(&netlink.Ndmsg{Family: unix.AF_BRIDGE, Index: uint32(index), State: netlink.NUD_PERMANENT, Flags: netlink.NTF_SELF})
	for _, attribute := range append(attributes, nl.NewRtAttr(netlink.NDA_LLADDR, mac[:])) {
		request.AddData(attribute)
	}
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}
