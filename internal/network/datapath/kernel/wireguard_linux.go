package kernel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/ipc"
	"golang.zx2c4.com/wireguard/tun"
	"golang.zx2c4.com/wireguard/wgctrl"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/internal/network/datapath"
)

const (
	// keepalive starts a handshake as soon as a gateway is known. Behind NAT it also keeps the way open for the
	// peers' standbys, which are not probed. NATs commonly forget a mapping after 30 s.
	keepalive = 25 * time.Second
	// sessionLife is how long WireGuard uses the keys of one handshake.
	sessionLife = 3 * time.Minute
)

// userspace is wireguard-go, and the socket by which wgctrl speaks to it as to the kernel.
type userspace struct {
	device *device.Device
	socket net.Listener
}

// addWireGuard makes the kernel's device, or one in userspace where the kernel has no WireGuard.
func (k *Kernel) addWireGuard(d datapath.Device) error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.Group, attrs.MTU = d.Name, group, d.MTU
	if err := netlink.LinkAdd(&netlink.Wireguard{LinkAttrs: attrs}); !errors.Is(err, unix.EOPNOTSUPP) {
		return err
	}

	file, err := ipc.UAPIOpen(d.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	socket, err := ipc.UAPIListen(d.Name, file)
	if err != nil {
		return err
	}
	packets, err := tun.CreateTUN(d.Name, d.MTU)
	if err != nil {
		return errors.Join(
			fmt.Errorf("the kernel has no WireGuard, and no TUN device can stand in: %w", err),
			socket.Close())
	}
	k.userspace = &userspace{
		device: device.NewDevice(packets, conn.NewDefaultBind(), device.NewLogger(device.LogLevelSilent, "")),
		socket: socket,
	}
	go k.userspace.serve()
	err = errors.Join(netlink.LinkSetGroup(&netlink.Device{LinkAttrs: attrs}, group), k.userspace.device.Up())
	if err != nil {
		k.stopUserspace()
	}
	return err
}

// serve answers wgctrl until the socket is closed.
func (u *userspace) serve() {
	for caller, err := u.socket.Accept(); err == nil; caller, err = u.socket.Accept() {
		go u.device.IpcHandle(caller)
	}
}

func (k *Kernel) stopUserspace() {
	if k.userspace != nil {
		k.userspace.socket.Close()
		k.userspace.device.Close()
		k.userspace = nil
	}
}

func (r *run) syncWireGuard(d datapath.Device) {
	key, err := r.privateKey()
	if !r.ok(err, "get the private key") {
		return
	}
	control, err := wgctrl.New()
	if !r.ok(err, "reach WireGuard") {
		return
	}
	defer control.Close()
	existing, err := control.Device(d.Name)
	if !r.ok(err, "read "+d.Name) {
		return
	}
	config := wgtypes.Config{Peers: r.peerChanges(existing.Peers, d)}
	if existing.PrivateKey != key {
		config.PrivateKey = &key
	}
	if existing.ListenPort != int(d.Port) {
		config.ListenPort = new(int(d.Port))
	}
	if len(config.Peers) > 0 || config.PrivateKey != nil || config.ListenPort != nil {
		what := fmt.Sprintf("configure %s on port %d, and %d of its peers", d.Name, d.Port, len(config.Peers))
		if !r.wrote(control.ConfigureDevice(d.Name, config), what) {
			return
		}
	}
	r.endpoints = map[string]netip.AddrPort{}
	for _, remote := range d.Remotes {
		r.endpoints[remote.PublicKey] = remote.Endpoint
	}
}

// peerChanges returns what turns the existing peers into the remotes of d.
func (k *Kernel) peerChanges(peers []wgtypes.Peer, d datapath.Device) (changes []wgtypes.PeerConfig) {
	existing := map[wgtypes.Key]wgtypes.Peer{}
	for _, peer := range peers {
		existing[peer.PublicKey] = peer
	}
	var interval time.Duration
	if d.Active {
		interval = keepalive
	}
	for _, remote := range d.Remotes {
		key, _ := wgtypes.ParseKey(remote.PublicKey) // An API server has validated it.
		peer := existing[key]
		delete(existing, key)
		keepsEndpoint := k.keepsEndpoint(peer, remote)
		if keepsEndpoint && peer.PersistentKeepaliveInterval == interval && hasPrefixes(peer, remote) {
			continue
		}
		change := wgtypes.PeerConfig{PublicKey: key, PersistentKeepaliveInterval: &interval, ReplaceAllowedIPs: true}
		if !keepsEndpoint {
			change.Endpoint = net.UDPAddrFromAddrPort(remote.Endpoint)
		}
		for _, prefix := range remote.Prefixes {
			change.AllowedIPs = append(change.AllowedIPs, *netipx.PrefixIPNet(prefix))
		}
		changes = append(changes, change)
	}
	for key := range existing {
		changes = append(changes, wgtypes.PeerConfig{PublicKey: key, Remove: true})
	}
	return changes
}

// keepsEndpoint reports whether peer is to stay at the address that it has. WireGuard follows a peer to the address
// that a NAT gives it. That is no drift, also after our restart, for as long as it is heard from there.
func (k *Kernel) keepsEndpoint(peer wgtypes.Peer, remote datapath.Remote) bool {
	if peer.Endpoint == nil {
		return false
	}
	if netip.AddrPortFrom(addrOf(peer.Endpoint.IP), uint16(peer.Endpoint.Port)) == remote.Endpoint {
		return true
	}
	given, known := k.endpoints[remote.PublicKey]
	hasMoved := known && given != remote.Endpoint
	return !hasMoved && time.Since(peer.LastHandshakeTime) < sessionLife
}

func hasPrefixes(peer wgtypes.Peer, remote datapath.Remote) bool {
	allowed := sets.New[netip.Prefix]()
	for _, network := range peer.AllowedIPs {
		prefix, _ := netipx.FromStdIPNet(&network)
		allowed.Insert(prefix)
	}
	return allowed.Equal(sets.New(remote.Prefixes...))
}
