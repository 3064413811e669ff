// Package registry serves the leased registry: gRPC, and JSON over HTTP. A replica keeps no state but caches. Every
// record is a LeasedEndpoint, and every caller a Kubernetes user.
//
// It writes no EndpointSlice: controllers/member/leased does. Of the other controllers it imports none.
package registry

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
)

// +kubebuilder:rbac:groups=multicluster.atoll.dev,resources=leasedendpoints,verbs=get;list;watch;create;update;delete

// The bounds of a TTL.
const (
	minTTL     = 2 * time.Second
	defaultTTL = 30 * time.Second
	maxTTL     = time.Hour
)

const (
	// writesAtOnce bounds a replica's renewals at the API server. With more, all would be too slow for their callers.
	writesAtOnce = 64
	// maxQueueing is how long a renewal waits for its turn. It is well within a caller's timeout.
	maxQueueing = time.Second
)

// service implements rpc.RegistryHandler.
type service struct {
	limits   Limits
	access   *accessControl
	store    *records.Store
	uncached *converge.Writer[v1alpha1.LeasedEndpoint, *v1alpha1.LeasedEndpoint]
	writes   *semaphore.Weighted
	informer cache.Informer
	services client.Reader
	counters *counters
	watches  atomic.Int64
	// running is done when the replica shuts down, which ends the watches.
	running context.Context
}

// Register creates a record, or renews it.
func (s *service) Register(ctx context.Context, request *rpc.RegisterRequest) (*rpc.RegisterResponse, error) {
	if err := checkComplete(request); err != nil {
		return nil, err
	}
	key, user, err := s.allowWrite(ctx, request.GetRecord())
	if err != nil {
		return nil, err
	}
	ttl := min(max(cmp.Or(request.GetTtl().AsDuration(), defaultTTL), minTTL), maxTTL)
	if err := s.awaitTurn(ctx); err != nil {
		return nil, err
	}
	defer s.writes.Release(1)

	var (
		refusal error
		renewal bool
	)
	stored, err := s.store.Converge(ctx, key, func(current *v1alpha1.LeasedEndpoint) *v1alpha1.LeasedEndpoint {
		refusal = checkOwner(current, user)
		if current == nil && len(s.store.Find(key.Namespace, "")) >= s.limits.Records {
			refusal = refusef(connect.CodeResourceExhausted,
				"the Namespace %s has %d records, which is the most", key.Namespace, s.limits.Records)
		}
		if refusal != nil {
			return current
		}
		renewal = current != nil
		current = kube.OrNew(current)
		now := time.Now()
		current.Spec = renewed(current.Spec, specOf(request.GetRecord(), user, ttl, now), request.GetHolder(), now)
		return current
	})
	if err != nil {
		// It is no outage, since the cause may be one Namespace's webhook. The store's own probe finds those.
		s.store.Heard(key)
		return nil, s.withCode(err)
	}
	if refusal != nil {
		return nil, refusal
	}
	s.counters.registered(renewal)
	return &rpc.RegisterResponse{
		Record:   recordOf(stored),
		Ttl:      durationpb.New(ttl),
		Warnings: s.warnings(ctx, stored),
	}, nil
}

// awaitTurn takes one of the writes, or says that the replica is overloaded.
func (s *service) awaitTurn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxQueueing)
	defer cancel()
	if s.writes.TryAcquire(1) || s.writes.Acquire(ctx, 1) == nil {
		return nil
	}
	s.store.NoteOutage()
	return refusef(connect.CodeUnavailable,
		"more renewals come than the API server takes: try again, and use a longer TTL if this lasts")
}

// Unregister deletes a record. It does not go by the cache, since another replica may have made it a moment ago.
func (s *service) Unregister(ctx context.Context, request *rpc.UnregisterRequest) (*rpc.UnregisterResponse, error) {
	if err := checkComplete(request); err != nil {
		return nil, err
	}
	key, user, err := s.allowWrite(ctx, request)
	if err != nil {
		return nil, err
	}
	var refusal error
	_, err = s.uncached.Converge(ctx, key, func(current *v1alpha1.LeasedEndpoint) *v1alpha1.LeasedEndpoint {
		refusal = checkOwner(current, user)
		if refusal != nil {
			return current
		}
		return released(current, request.GetHolder(), time.Now())
	})
	return &rpc.UnregisterResponse{}, cmp.Or(s.withCode(err), refusal)
}

// Find returns the live records of a Service or a Namespace.
func (s *service) Find(ctx context.Context, request *rpc.FindRequest) (*rpc.FindResponse, error) {
	if err := checkComplete(request); err != nil {
		return nil, err
	}
	if _, err := s.access.allow(ctx, "list", request.GetNamespace()); err != nil {
		return nil, err
	}
	return &rpc.FindResponse{Records: recordsOf(s.liveRecords(request))}, nil
}

// liveRecords returns the records that a request asks for and that have not expired, sorted by name.
func (s *service) liveRecords(request *rpc.FindRequest) []*v1alpha1.LeasedEndpoint {
	found := slices.DeleteFunc(s.store.Find(request.GetNamespace(), request.GetService()),
		func(e *v1alpha1.LeasedEndpoint) bool { return !s.store.Live(e) })
	slices.SortFunc(found, func(a, b *v1alpha1.LeasedEndpoint) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// named is a message that names a record.
type named interface {
	GetNamespace() string
	GetName() string
}

// allowWrite returns a record's key and the caller's user name, if it may write there. Every write needs only the
// verb create, which gives no power over others' records through the API server.
func (s *service) allowWrite(ctx context.Context, record named) (client.ObjectKey, string, error) {
	user, err := s.access.allow(ctx, "create", record.GetNamespace())
	if err == nil && len(validation.IsDNS1123Subdomain(record.GetName())) > 0 {
		err = refusef(connect.CodeInvalidArgument,
			"the name %.80q is not valid: use lower-case letters, digits, and inner hyphens and dots", record.GetName())
	}
	return client.ObjectKey{Namespace: record.GetNamespace(), Name: record.GetName()}, user, err
}

func checkOwner(record *v1alpha1.LeasedEndpoint, user string) error {
	if record != nil && record.Spec.Owner != user {
		return refusef(connect.CodePermissionDenied,
			"the record %s belongs to %q, not to %q: use another name, or wait until it has expired",
			record.Name, record.Spec.Owner, user)
	}
	return nil
}
