package leadercache

import (
	"errors"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"atoll.dev/atoll/internal/kube"
)

// checkpointLife is when a checkpoint is worth replacing. etcd keeps five minutes of history by default.
const checkpointLife = time.Minute

// Why a history has no checkpoint.
var (
	errNoCheckpoint   = errors.New("no write has been seen since the last list or deletion")
	errSeveralSockets = errors.New("it had several sockets, which need not have led to one store")
)

// checkpoint identifies one write to the leader's store. A restored store gives out the same
// revisions again, and may even give one to the same object, but not at the same time.
type checkpoint struct {
	kind     schema.GroupVersionKind
	name     string
	uid      types.UID
	revision string
	// written is when the API server last saw a field set, in seconds. renewed is a Lease's, in microseconds.
	written, renewed int64
}

func checkpointOf(obj client.Object) checkpoint {
	kind, _ := apiutil.GVKForObject(obj, kube.Scheme) // The object was decoded with that scheme.
	point := checkpoint{kind: kind, name: obj.GetName(), uid: obj.GetUID(), revision: obj.GetResourceVersion()}
	for _, entry := range obj.GetManagedFields() {
		point.written = max(point.written, kube.OrNew(entry.Time).Unix())
	}
	if lease, ok := obj.(*coordinationv1.Lease); ok {
		point.renewed = kube.OrNew(lease.Spec.RenewTime).UnixMicro()
	}
	return point
}

// history is how far a Cache has come in the leader's store, by its events, its reads and its own writes.
//
// A backup holds every write up to some revision, and none after it. So a store that
// has the newest write that the Cache knows of has all that the Cache knows.
type history struct {
	mu sync.Mutex
	// horizon is the latest revision that anything known rests on.
	horizon string
	// newest is the latest write that can be looked up again, which a list or a deletion cannot.
	newest checkpoint
	seenAt time.Time
	// deleting has the Cache's own deletions until their events come. Their answers name no revision.
	deleting sets.Set[types.UID]
	// mixed is set once anything has come through a connection with several sockets.
	mixed bool
}

// saw takes note of objects that came through conn, as they are stored.
func (h *history) saw(conn *connection, objects ...client.Object) error {
	return h.note(conn, func() {
		for _, obj := range objects {
			h.horizon = later(h.horizon, obj.GetResourceVersion())
			if isAfter(obj.GetResourceVersion(), h.newest.revision) {
				h.newest, h.seenAt = checkpointOf(obj), time.Now()
			}
			if obj.GetDeletionTimestamp() != nil {
				h.deleting.Delete(obj.GetUID())
			}
		}
	})
}

// sawDeletion takes note of the event that an object is gone.
func (h *history) sawDeletion(conn *connection, obj client.Object) error {
	return h.note(conn, func() {
		h.horizon = later(h.horizon, obj.GetResourceVersion())
		h.deleting.Delete(obj.GetUID())
	})
}

// sawList takes note of the revision at which a kind was listed.
func (h *history) sawList(conn *connection, revision string) error {
	return h.note(conn, func() { h.horizon = later(h.horizon, revision) })
}

// note fails once conn has ended. The checkpoint may have been taken by then, so what comes late must not be used.
func (h *history) note(conn *connection, change func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if conn.ended() {
		return ErrDisconnected
	}
	h.mixed = h.mixed || conn.sockets.Load() > 1
	change()
	return nil
}

// begin forgets what came before the list, perhaps through a socket that has closed since.
func (h *history) begin() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.horizon, h.newest, h.mixed = "", checkpoint{}, false
}

// expectDeletion is called before a deletion is sent, since its event may overtake its answer.
func (h *history) expectDeletion(uid types.UID) (cancel func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deleting.Insert(uid)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.deleting.Delete(uid)
	}
}

// checkpoint returns the write that stands for all that is known.
func (h *history) checkpoint() (checkpoint, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.mixed:
		return checkpoint{}, errSeveralSockets
	case h.newest.revision == "", h.newest.revision != h.horizon, len(h.deleting) > 0:
		return checkpoint{}, errNoCheckpoint
	}
	return h.newest, nil
}

// wantsCheckpoint reports whether the Cache should go and read a recent write.
func (h *history) wantsCheckpoint() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.newest.revision != h.horizon || time.Since(h.seenAt) > checkpointLife
}

// withinHorizon returns revision, or the horizon if that is earlier.
func (h *history) withinHorizon(revision string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if isAfter(revision, h.horizon) {
		return h.horizon
	}
	return revision
}

// isAfter compares two revisions, of which "" is the earliest.
func isAfter(revision, other string) bool {
	order, err := resourceversion.CompareResourceVersion(revision, other)
	return other == "" || err == nil && order > 0
}

func later(revision, other string) string {
	if isAfter(other, revision) {
		return other
	}
	return revision
}
