package withdrawal

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Unconfirmed reports whether a shard, which may be nil, could be from a restored backup.
// Its endpoints may then be dead, and must take traffic from no others.
func (j Judge) Unconfirmed(shard *v1alpha1.ResourceExport) bool { return !j.ownerOf(shard).Confirmed }

// UnconfirmedCopies remembers the copies that were written from an unconfirmed shard. A Reader ends
// with its connection, and an outage must not turn such a copy into a confirmed one. The zero value is ready.
type UnconfirmedCopies struct{ keys sync.Map }

// Check reports whether the copy at key is unconfirmed. shard is nil if it is absent or out of reach.
// rewriting is set if the copy is about to be written from it.
func (u *UnconfirmedCopies) Check(
	j Judge, key types.NamespacedName, shard *v1alpha1.ResourceExport, rewriting bool,
) bool {
	if shard == nil {
		_, remembered := u.keys.Load(key)
		return remembered
	}
	if !j.Unconfirmed(shard) {
		u.Forget(key)
		return false
	}
	if rewriting {
		u.keys.Store(key, true)
	}
	return true
}

// Forget is called when a copy is gone.
func (u *UnconfirmedCopies) Forget(key types.NamespacedName) { u.keys.Delete(key) }
