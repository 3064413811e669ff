package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"reflect"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/ingress"
)

const (
	// attemptsSet begins the name of each family's set of the packets that a restriction has dropped.
	attemptsSet = "attempts"
	// maxAttempts bounds that set. Past it a packet is still dropped, and counted by its reason alone.
	maxAttempts = 4096
)

// bar is the chain for a packet that is not admitted.
var bar = &nftables.Chain{Table: table, Name: "bar"}

// Restrict changes who may connect to which openings. It must come before the Open that they are for.
// After an error, the next Apply makes good.
func (k *Kernel) Restrict(restrictions []ingress.Restriction) error {
	if reflect.DeepEqual(restrictions, k.restrictions) {
		return nil
	}
	k.restrictions = restrictions
	if !k.hasTable {
		return nil
	}
	k.hasTable = false
	r := &run{Kernel: k}
	r.syncFirewall(k.applied)
	return r.err
}

// addRestrictions must come before the rule that lets standing connections go on, so that those are stopped too.
func (t *ruleset) addRestrictions(f family, restrictions []ingress.Restriction) {
	if len(restrictions) == 0 {
		return
	}
	for n, r := range restrictions {
		var from netipx.IPSetBuilder
		for _, prefix := range r.From {
			from.AddPrefix(prefix)
		}
		addresses, _ := from.IPSet() // A plan has no invalid prefix.
		admitted := t.addSet(f, fmt.Sprintf("admitted-%d-", n), addresses)
		restricted := f.openings(r.Openings)
		restricted.Name = fmt.Sprintf("restricted-%d-%s", n, f.name)
		t.sets = append(t.sets, restricted)
		t.addRule(f, enter, fmt.Sprintf("only some peers may call the endpoints of group %d", n),
			f.in(f.saddr, peersSet+f.name), f.toOpening(restricted.Name), f.notIn(f.saddr, admitted), fromCaller,
			goTo(bar))
	}
	t.sets = append(t.sets, set{Set: f.attempts()})
	t.addRule(f, bar, "note who tries", f.noteAttempt())
	t.addRule(f, bar, "and is not admitted", refuse(NotAdmitted))
}

// fromCaller is "ct direction original". A peer may answer an endpoint that has called it from its exported port.
var fromCaller = []expr.Any{&expr.Ct{Key: expr.CtKeyDIRECTION, Register: 1}, &expr.Cmp{Register: 1, Data: []byte{0}}}

func (f family) attempts() *nftables.Set {
	return &nftables.Set{
		Table:   table,
		Name:    attemptsSet + f.name,
		KeyType: nftables.MustConcatSetType(f.address, nftables.TypeInetProto, nftables.TypeInetService, f.address),
		Dynamic: true,
		Size:    maxAttempts,
	}
}

// noteAttempt is "add @attempts { daddr . meta l4proto . th dport . saddr counter }".
func (f family) noteAttempt() []expr.Any {
	return append(f.loadOpening(),
		&expr.Payload{
			DestRegister: f.afterAddress() + 2, Base: expr.PayloadBaseNetworkHeader, Offset: f.saddr,
			Len: f.address.Bytes,
		},
		&expr.Dynset{
			SrcRegKey: 1, SetName: f.attempts().Name, Operation: unix.NFT_DYNSET_OP_ADD,
			Exprs: []expr.Any{&expr.Counter{}},
		})
}

// Attempt counts the packets from one address to one Opening that a restriction has dropped.
type Attempt struct {
	From    netip.Addr
	To      ingress.Opening
	Packets uint64
}

// TakeAttempts returns those since it was last called.
func (k *Kernel) TakeAttempts() (all []Attempt, _ error) {
	if !k.hasTable || len(k.restrictions) == 0 {
		return nil, nil
	}
	c, err := connect()
	if err != nil {
		return nil, err
	}
	for _, f := range families {
		elements, readErr := c.GetSetElements(f.attempts())
		err = errors.Join(err, readErr)
		for _, e := range elements {
			all = append(all, f.attemptIn(e))
		}
		if len(elements) > 0 {
			c.FlushSet(f.attempts())
		}
	}
	return all, errors.Join(err, c.Flush())
}

func (f family) attemptIn(e nftables.SetElement) (a Attempt) {
	to, rest := e.Key[:f.address.Bytes], e.Key[f.address.Bytes:]
	a.To.Address = netip.AddrPortFrom(addrOf(to), binary.BigEndian.Uint16(rest[4:]))
	for name, number := range protocols {
		if number == rest[0] {
			a.To.Protocol = name
		}
	}
	a.From = addrOf(rest[8:])
	if e.Counter != nil {
		a.Packets = e.Counter.Packets
	}
	return a
}
