package withdrawal

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
)

// The roster is a Bloom filter: it may name an export that is not wanted, and
// never omits one that is. It is salted with the counter, so that such a mistake,
// one in a hundred, lasts one heartbeat. These figures are part of the format.
const (
	bitsPerName = 10
	bitsSet     = 7
	minBytes    = 16
	// maxBytes fits an annotation. Past 100,000 exports, mistakes grow more common.
	maxBytes = 128 << 10
)

// Confirmation is what an owner last said on its Lease. The zero value says nothing.
type Confirmation struct {
	lease  types.UID
	count  uint64
	roster string
}

// ConfirmationOn returns the Confirmation on a Lease, which may be nil.
func ConfirmationOn(lease *coordinationv1.Lease) Confirmation {
	if lease == nil {
		return Confirmation{}
	}
	count, countErr := strconv.ParseUint(lease.Annotations[v1alpha1.AnnotationVouch], 10, 64)
	roster, rosterErr := base64.StdEncoding.DecodeString(lease.Annotations[v1alpha1.AnnotationRoster])
	if countErr != nil || rosterErr != nil {
		return Confirmation{lease: lease.UID} // What cannot be read says nothing, and so withdraws nothing.
	}
	return Confirmation{lease: lease.UID, count: count, roster: string(roster)}
}

// Confirm puts the next Confirmation on a Lease. wanted must have been gathered after the Lease was read.
func Confirm(lease *coordinationv1.Lease, wanted []string) {
	count := ConfirmationOn(lease).count + 1
	roster := make([]byte, min(max(len(wanted)*bitsPerName/8, minBytes), maxBytes))
	for _, name := range wanted {
		for _, bit := range bits(name, count, len(roster)) {
			roster[bit/8] |= 1 << (bit % 8)
		}
	}
	lease.Annotations = labels.Merge(lease.Annotations, labels.Set{
		v1alpha1.AnnotationVouch:  strconv.FormatUint(count, 10),
		v1alpha1.AnnotationRoster: base64.StdEncoding.EncodeToString(roster),
	})
}

// Wants reports whether the owner may have wanted an export when it confirmed.
func (c Confirmation) Wants(name string) bool {
	if c.roster == "" {
		return true
	}
	for _, bit := range bits(name, c.count, len(c.roster)) {
		if c.roster[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// RisesSince returns how often the owner has confirmed since an earlier poll.
// Across a new or a restored Lease that is not known, and it returns 0.
func (c Confirmation) RisesSince(earlier Confirmation) int {
	if c.lease != earlier.lease || c.count < earlier.count {
		return 0
	}
	return int(min(c.count-earlier.count, risesNeeded))
}

// bits returns the bits that a name sets in a roster of size bytes.
func bits(name string, salt uint64, size int) (all [bitsSet]uint32) {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, salt), name...))
	for i := range all {
		all[i] = binary.BigEndian.Uint32(sum[4*i:]) % uint32(8*size)
	}
	return all
}
