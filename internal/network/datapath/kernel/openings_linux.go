package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/internal/network/ingress"
)

const (
	// openSet begins the name of each family's set of openings.
	openSet = "open"
	// openingsCheckInterval is how soon drift in those sets is found. They may be large, so not every Apply reads them.
	openingsCheckInterval = 30 * time.Second
)

var protocols = map[corev1.Protocol]byte{
	corev1.ProtocolTCP:  unix.IPPROTO_TCP,
	corev1.ProtocolUDP:  unix.IPPROTO_UDP,
	corev1.ProtocolSCTP: unix.IPPROTO_SCTP,
}

func (f family) openSet() *nftables.Set {
	return &nftables.Set{
		Table:   table,
		Name:    openSet + f.name,
		KeyType: nftables.MustConcatSetType(f.address, nftables.TypeInetProto, nftables.TypeInetService),
	}
}

// openings returns the family's set, with those of some openings that belong in it.
func (f family) openings(all []ingress.Opening) set {
	s := set{Set: f.openSet()}
	for _, o := range all {
		if f.has(o.Address.Addr()) {
			// Each part of a key is padded to four bytes.
			key := append(o.Address.Addr().AsSlice(), protocols[o.Protocol], 0, 0, 0)
			key = append(binary.BigEndian.AppendUint16(key, o.Address.Port()), 0, 0)
			s.elements = append(s.elements, nftables.SetElement{Key: key})
		}
	}
	return s
}

func (t *ruleset) addOpenings(all sets.Set[ingress.Opening]) {
	for _, f := range families {
		t.sets = append(t.sets, f.openings(slices.Collect(maps.Keys(all))))
	}
}

// Open changes what peers may connect to, and touches no other opening. After an error, the next Apply makes good.
func (k *Kernel) Open(opened, closed []ingress.Opening) error {
	if k.openings == nil {
		k.openings = sets.New[ingress.Opening]()
	}
	k.openings.Insert(opened...).Delete(closed...)
	if len(opened)+len(closed) == 0 {
		return nil
	}
	if !k.hasTable {
		k.openingsChecked = time.Time{}
		return nil
	}
	if err := writeOpenings(opened, closed); err != nil {
		k.hasTable, k.openingsChecked = false, time.Time{}
		return fmt.Errorf("cannot change the open endpoints: %w", err)
	}
	return nil
}

// IsOpen reports whether the kernel has a table, with all that Open was given.
func (k *Kernel) IsOpen() bool { return k.hasTable }

func writeOpenings(opened, closed []ingress.Opening) error {
	c, err := connect()
	if err != nil {
		return err
	}
	for _, f := range families {
		err = errors.Join(err,
			f.openings(opened).inChunks(c.SetAddElements),
			f.openings(closed).inChunks(c.SetDeleteElements))
	}
	if err != nil {
		return err
	}
	return c.Flush()
}
