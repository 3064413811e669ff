package kernel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/ingress"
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

	// openings are what Open was given. hasTable is set while the table has them, as last seen at openingsChecked.
	openings        sets.Set[ingress.Opening]
	hasTable        bool
	openingsChecked time.Time
	// restrictions are what Restrict was given, and applied is what Apply was.
	restrictions []ingress.Restriction
	applied      datapath.Plan
}

// run is one Apply. A failure does not end it: a tunnel that cannot be built still needs its blackholes.
type run struct {
	*Kernel
	changes []string
	err     error
	// indexes are those of the devices that are up, by name.
	indexes map[string]int
	// removals wait until all has been added, and then run last to first.
	removals []func()
}

// wrote notes the result of a write, and reports whether it worked.
func (r *run) wrote(err error, what string) bool {
	if r.ok(err, what) {
		r.changes = append(r.changes, what)
	}
	return err == nil
}

// ok notes an error, and reports whether there was none.
func (r *run) ok(err error, what string) bool {
	if err != nil {
		r.err = errors.Join(r.err, fmt.Errorf("cannot %s: %w", what, err))
	}
	return err == nil
}

func (r *run) removeLater(what string, remove func() error) {
	r.removals = append(r.removals, func() { r.wrote(remove(), what) })
}

// Apply returns the changes that it made.
func (k *Kernel) Apply(plan datapath.Plan) (changes []string, err error) {
	k.applied = plan
	r := &run{Kernel: k, indexes: map[string]int{}}
	r.syncFirewall(plan)
	if r.err == nil { // An unguarded tunnel would let anyone in.
		r.syncDevices(plan.Devices)
	}
	r.syncRoutes(plan.Routes)
	r.syncRules(plan.Rules)
	for _, remove := range slices.Backward(r.removals) {
		remove()
	}
	return r.changes, r.err
}

// Cleanup removes all that Atoll has put on the Node, its key too.
func (k *Kernel) Cleanup() (changes []string, err error) {
	changes, err = k.Apply(datapath.Plan{})
	return changes, errors.Join(err, os.RemoveAll(k.keyFile()))
}

// InUserspace reports whether a tunnel ends with this process.
func (k *Kernel) InUserspace() bool { return k.userspace != nil }

func addrOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

// execute sends a request for which the library has no call, and waits for the kernel's answer.
func execute(verb, flags int, parts ...nl.NetlinkRequestData) error {
	request := nl.NewNetlinkRequest(verb, flags|unix.NLM_F_ACK)
	request.Data = parts
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}

// dump repeats a listing that a change by someone else has interrupted.
func dump[T any](list func() ([]T, error)) (items []T, err error) {
	err = retry.OnError(retry.DefaultRetry, isInterrupted, func() (err error) {
		items, err = list()
		return err
	})
	return items, err
}

func isInterrupted(err error) bool { return errors.Is(err, netlink.ErrDumpInterrupted) }
