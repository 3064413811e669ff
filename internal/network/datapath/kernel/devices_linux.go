package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/datapath"
)

func (r *run) syncDevices(wanted []datapath.Device) {
	for _, name := range []string{datapath.Local, datapath.WAN} {
		link, err := netlink.LinkByName(name)
		if !errors.As(err, new(netlink.LinkNotFoundError)) && !r.ok(err, "read "+name) {
			continue
		}
		ours := link != nil && link.Attrs().Group == group
		if name == datapath.WAN && !ours {
			r.stopUserspace() // Someone may have deleted its device.
		}
		switch i := slices.IndexFunc(wanted, func(d datapath.Device) bool { return d.Name == name }); {
		case i >= 0 && link != nil && !ours:
			r.ok(errors.New("someone else's device has the name"), "make "+name)
		case i >= 0:
			if ensured := r.ensure(link, wanted[i]); ensured != nil {
				r.configure(ensured, wanted[i])
			}
		case ours:
			r.removeLater("remove "+name, func() error { return r.remove(link) })
		}
	}
}

// ensure returns the device, made afresh if it differs in what cannot be changed, or nil after a failure.
func (r *run) ensure(link netlink.Link, d datapath.Device) netlink.Link {
	if canKeep(link, d) {
		return link
	}
	if link != nil && !r.wrote(r.remove(link), "remove the old "+d.Name) {
		return nil
	}
	add := addVXLAN
	if d.WireGuard {
		add = r.addWireGuard
	}
	if !r.wrote(add(d), "make "+d.Name) {
		return nil
	}
	link, err := netlink.LinkByName(d.Name)
	r.ok(err, "read "+d.Name)
	return link
}

// canKeep reports whether link exists, and is as d in all that cannot be changed.
func canKeep(link netlink.Link, d datapath.Device) bool {
	if vxlan, ok := link.(*netlink.Vxlan); ok {
		return !d.WireGuard && sameVXLAN(vxlan, d)
	}
	return link != nil && d.WireGuard
}

func (k *Kernel) remove(link netlink.Link) error {
	if link.Attrs().Name == datapath.WAN && k.userspace != nil {
		k.stopUserspace()
		return nil
	}
	return netlink.LinkDel(link)
}

func (r *run) configure(link netlink.Link, d datapath.Device) {
	attrs := link.Attrs()
	if attrs.MTU != d.MTU {
		r.wrote(netlink.LinkSetMTU(link, d.MTU), "set the MTU of "+d.Name)
	}
	if !d.WireGuard && !bytes.Equal(attrs.HardwareAddr, d.MAC[:]) {
		r.wrote(netlink.LinkSetHardwareAddr(link, d.MAC[:]), "set the MAC address of "+d.Name)
	}
	if filter, _ := os.ReadFile("/proc/sys/net/ipv4/conf/" + d.Name + "/rp_filter"); string(filter) != "2\n" {
		r.wrote(loosenRPFilter(link), "loosen the reverse path filter of "+d.Name)
	}
	if attrs.Flags&net.FlagUp == 0 && !r.wrote(netlink.LinkSetUp(link), "bring up "+d.Name) {
		return
	}
	r.indexes[d.Name] = attrs.Index
	r.syncAddresses(link, d.Addresses)
	if d.WireGuard {
		r.syncWireGuard(d)
	} else {
		r.syncNeighbours(attrs.Index, d)
	}
}

// ipv4DevconfRPFilter is the kernel's IPV4_DEVCONF_RP_FILTER.
const ipv4DevconfRPFilter = 8

// loosenRPFilter sets rp_filter to 2: during a handover, packets come by another way than
// their answers go. It uses netlink, since a container may not write to /proc/sys.
func loosenRPFilter(link netlink.Link) error {
	message := nl.NewIfInfomsg(unix.AF_UNSPEC)
	message.Index = int32(link.Attrs().Index)
	settings := nl.NewRtAttr(unix.IFLA_AF_SPEC, nil)
	settings.AddRtAttr(unix.AF_INET, nil).
		AddRtAttr(unix.IFLA_INET_CONF, nil).
		AddRtAttr(ipv4DevconfRPFilter, nl.Uint32Attr(2))
	return execute(unix.RTM_SETLINK, 0, message, settings)
}

func (r *run) syncAddresses(link netlink.Link, wanted []netip.Addr) {
	name := link.Attrs().Name
	existing, err := dump(func() ([]netlink.Addr, error) { return netlink.AddrList(link, netlink.FAMILY_ALL) })
	if !r.ok(err, "read the addresses of "+name) {
		return
	}
	for _, address := range wanted {
		if slices.ContainsFunc(existing, func(a netlink.Addr) bool { return addrOf(a.IP) == address }) {
			continue
		}
		added := &netlink.Addr{IPNet: netipx.AddrIPNet(address), Flags: unix.IFA_F_NODAD | unix.IFA_F_NOPREFIXROUTE}
		if datapath.IsTunnelAddress(address) {
			added.Scope = unix.RT_SCOPE_LINK // So nothing is masqueraded to it.
		}
		r.wrote(netlink.AddrAdd(link, added), fmt.Sprintf("add %s to %s", address, name))
	}
	for _, a := range existing {
		if address := addrOf(a.IP); !address.IsLinkLocalUnicast() && !slices.Contains(wanted, address) {
			r.removeLater(fmt.Sprintf("remove %s from %s", address, name),
				func() error { return netlink.AddrDel(link, &a) })
		}
	}
}
