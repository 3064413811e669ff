package kernel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"k8s.io/client-go/util/retry"

	"atoll.dev/atoll/internal/network/datapath"
)

const (
	// group marks Atoll's devices, and protocol its routes and rules.
	group    = 4871
	protocol = 171
)

// Kernel is one Node's. It is not safe for concurrent use.
type Kernel struct {
	// StateDir holds the private key. It outlasts the process, so that peers need not learn a new one.
	StateDir string

	// userspace is set while this process is the WireGuard device.
	userspace *userspace
	// endpoints are those last given to WireGuard, by public key.
	endpoints map[string]netip.AddrPort
}

// run is one Apply. A failure does not end it: what cannot be built must still be sealed.
type run struct {
	*Kernel
	changes []string
	err     error
	// indexes are those of the devices that stand, by name.
	indexes map[string]int
	// removals wait until all has been added.
	removals []func()
}

// did notes a write, and reports whether it worked.
func (r *run) did(err error, what string) bool {
	if r.ok(err, what) {
		r.changes = append(r.changes, what)
	}
	return err == nil
}

func (r *run) ok(err error, what string) bool {
	if err != nil {
		r.err = errors.Join(r.err, fmt.Errorf("cannot %s: %w", what, err))
	}
	return err == nil
}

func (r *run) later(what string, remove func() error) {
	r.removals = append(r.removals, func() { r.did(remove(), what) })
}

// Apply returns the changes that it made.
func (k *Kernel) Apply(plan datapath.Plan) (changes []string, err error) {
	r := &run{Kernel: k, indexes: map[string]int{}}
	if r.firewall(plan); r.err == nil { // An unguarded tunnel would let anyone in.
		r.devices(plan.Devices)
	}
	r.routes(plan.Routes)
	r.rules(plan.Rules)
	for i := range r.removals {
		r.removals[len(r.removals)-1-i]()
	}
	return r.changes, r.err
}

// Cleanup removes all of Atoll's from the Node, its key too.
func (k *Kernel) Cleanup() (changes []string, err error) {
	changes, err = k.Apply(datapath.Plan{})
	return changes, errors.Join(err, k.removeKey())
}

// InUserspace reports whether a tunnel ends with this process.
func (k *Kernel) InUserspace() bool { return k.userspace != nil }

func addrOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

// dump repeats a listing that a change by someone else has interrupted.
func dump[T any](list func() ([]T, error)) (items []T, err error) {
	err = retry.OnError(retry.DefaultRetry, func(err error) bool { return errors.Is(err, netlink.ErrDumpInterrupted) }, func() (err error) {
		items, err = list()
		return err
	})
	return items, err
}
