// Package registry serves the leased registry: gRPC, and JSON over HTTP. A replica keeps no
// state but caches. Every record is a LeasedEndpoint, and every caller a Kubernetes user.
package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:groups=multicluster.atoll.dev,resources=leasedendpoints,verbs=get;list;watch;create;update;delete

// The bounds of a TTL.
const (
	minTTL     = 2 * time.Second
	defaultTTL = 30 * time.Second
	maxTTL     = time.Hour
)

type service struct {
	Limits
	store    *records.Store
	direct   *converge.Writer[v1alpha1.LeasedEndpoint, *v1alpha1.LeasedEndpoint]
	informer cache.Informer
	gate     *gate
	watches  atomic.Int64
	// closing ends the watches when the replica shuts down.
	closing context.Context
}

func refusef(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

func (s *service) Register(ctx context.Context, request *rpc.RegisterRequest) (*rpc.RegisterResponse, error) {
	key, user, err := s.admit(ctx, request.GetRecord().GetNamespace(), request.GetRecord().GetName())
	if err != nil {
		return nil, err
	}
	ttl, spec := min(max(cmp.Or(request.GetTtl().AsDuration(), defaultTTL), minTTL), maxTTL), specOf(request.GetRecord())
	var refusal error
	stored, err := s.store.Converge(ctx, key, func(current *v1alpha1.LeasedEndpoint) *v1alpha1.LeasedEndpoint {
		if refusal = checkOwner(current, user); current == nil && len(s.store.Find(key.Namespace, "")) >= s.Records {
			refusal = refusef(connect.CodeResourceExhausted, "the Namespace %s has %d records, which is the most", key.Namespace, s.Records)
		}
		if refusal != nil {
			return current
		}
		current = kube.OrNew(current)
		current.Spec = *spec.DeepCopy()
		// The stored time has whole seconds, and must not be short of what was granted.
		current.Spec.Owner, current.Spec.ExpiresAt = user, metav1.NewTime(time.Now().Add(ttl+time.Second-1).Truncate(time.Second))
		return current
	})
	if err := cmp.Or(explain(err), refusal); err != nil {
		return nil, err
	}
	return &rpc.RegisterResponse{Record: recordOf(stored), Ttl: durationpb.New(ttl)}, nil
}

func (s *service) Unregister(ctx context.Context, request *rpc.UnregisterRequest) (*rpc.UnregisterResponse, error) {
	key, user, err := s.admit(ctx, request.GetNamespace(), request.GetName())
	if err != nil {
		return nil, err
	}
	// Live, since another replica may have made the record a moment ago.
	var refusal error
	_, err = s.direct.Converge(ctx, key, func(current *v1alpha1.LeasedEndpoint) *v1alpha1.LeasedEndpoint {
		if refusal = checkOwner(current, user); refusal != nil {
			return current
		}
		return nil
	})
	return &rpc.UnregisterResponse{}, cmp.Or(explain(err), refusal)
}

func (s *service) Find(ctx context.Context, request *rpc.FindRequest) (*rpc.FindResponse, error) {
	if _, err := s.gate.allow(ctx, "list", request.GetNamespace()); err != nil {
		return nil, err
	}
	response := &rpc.FindResponse{}
	for _, record := range s.live(request) {
		response.Records = append(response.Records, recordOf(record))
	}
	return response, nil
}

// live returns the records that a request asks for, by name.
func (s *service) live(request *rpc.FindRequest) []*v1alpha1.LeasedEndpoint {
	now := time.Now()
	found := slices.DeleteFunc(s.store.Find(request.GetNamespace(), request.GetService()), func(e *v1alpha1.LeasedEndpoint) bool { return !e.Live(now) })
	slices.SortFunc(found, func(a, b *v1alpha1.LeasedEndpoint) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// admit lets a write in. It takes only the verb create, which gives no power over others' records through the API server.
func (s *service) admit(ctx context.Context, namespace, name string) (key client.ObjectKey, user string, err error) {
	if user, err = s.gate.allow(ctx, "create", namespace); err == nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
		err = refusef(connect.CodeInvalidArgument, "the name %.80q is not valid: use lower-case letters, digits, and inner hyphens and dots", name)
	}
	return client.ObjectKey{Namespace: namespace, Name: name}, user, err
}

func checkOwner(record *v1alpha1.LeasedEndpoint, user string) error {
	if record != nil && record.Spec.Owner != user {
		return refusef(connect.CodePermissionDenied, "the record %s belongs to %q, not to %q: use another name, or wait until it has expired", record.Name, record.Spec.Owner, user)
	}
	return nil
}

// explain gives a failed write the code that tells a client whether to try again.
func explain(err error) error {
	switch p, _ := problem.Split(err); {
	case err == nil:
		return nil
	case p != nil && p.Reason == v1alpha1.ReasonRejected:
		return connect.NewError(connect.CodeInvalidArgument, err)
	case apierrors.IsNotFound(err):
		return connect.NewError(connect.CodeNotFound, err)
	case p != nil || apierrors.IsForbidden(err):
		return connect.NewError(connect.CodeFailedPrecondition, err)
	}
	return connect.NewError(connect.CodeUnavailable, err)
}

func specOf(record *rpc.Record) v1alpha1.LeasedEndpointSpec {
	spec := v1alpha1.LeasedEndpointSpec{Service: strings.TrimSpace(record.GetService())}
	for _, address := range record.GetAddresses() {
		spec.Addresses = append(spec.Addresses, strings.TrimSpace(address))
	}
	for _, port := range record.GetPorts() {
		protocol := corev1.Protocol(strings.ToUpper(strings.TrimSpace(port.GetProtocol())))
		spec.Ports = append(spec.Ports, v1alpha1.LeasedPort{Name: strings.TrimSpace(port.GetName()), Port: port.GetPort(), Protocol: cmp.Or(protocol, corev1.ProtocolTCP)})
	}
	return spec
}

func recordOf(e *v1alpha1.LeasedEndpoint) *rpc.Record {
	record := &rpc.Record{
		Namespace: e.Namespace, Name: e.Name, Service: e.Spec.Service, Addresses: e.Spec.Addresses,
		Owner: e.Spec.Owner, Uid: string(e.UID), ExpiresAt: timestamppb.New(e.Spec.ExpiresAt.Time),
	}
	for _, port := range e.Spec.Ports {
		record.Ports = append(record.Ports, &rpc.Port{Name: port.Name, Port: port.Port, Protocol: string(port.Protocol)})
	}
	return record
}
