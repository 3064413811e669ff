package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
)

const (
	// tolerance is how long the kernel may refuse a plan before the agent resigns.
	tolerance = 3 * time.Second
	// handover is the longest that a gateway which ends waits for its successor.
	handover = 3 * time.Second
)

// heart keeps the agent's Lease.
type heart struct {
	*agent
	leases *converge.Writer[coordinationv1.Lease, *coordinationv1.Lease]

	mu sync.Mutex
	// ended is set after the last beat. failing keeps an outage to one line of the log.
	ended, failing bool
}

func newHeart(mgr manager.Manager, a *agent) (*heart, error) {
	// With HTTP/2 a request that times out leaves its connection to the next, and a dead one would outlast the Lease.
	config := rest.CopyConfig(mgr.GetConfig())
	config.NextProtos = []string{"http/1.1"}
	options := client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}
	live, noLive := client.New(config, options)
	options.Cache = &client.CacheOptions{Reader: mgr.GetCache()}
	cached, noCached := client.New(config, options)
	return &heart{agent: a, leases: converge.For[coordinationv1.Lease](converge.NewCluster(cached, live), converge.OwnedBy(v1alpha1.ManagedByAgent))},
		errors.Join(noLive, noCached)
}

// Start implements manager.Runnable.
func (h *heart) Start(ctx context.Context) error {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) { h.beat(ctx, false) }, election.RenewInterval)
	return nil
}

// beat is silent until the kernel is set up, so that no Node is elected before it can serve.
func (h *heart) beat(ctx context.Context, last bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	o := h.applied.Load()
	if o == nil || h.ended {
		return
	}
	h.ended = last
	ctx, cancel := context.WithTimeout(ctx, 2*election.RenewInterval)
	defer cancel()
	_, err := h.leases.Converge(ctx, h.key(names.AgentLease(h.Node)), func(current *coordinationv1.Lease) *coordinationv1.Lease {
		if !o.MayBeGateway() {
			return nil
		}
		lease := kube.OrNew(current)
		lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: o.Node.Name, UID: o.Node.UID}}
		election.AgentReport{
			Node: h.Node, PublicKey: o.publicKey, RoundTrips: h.prober.roundTrips(),
			Restarting: last && !o.userspace, Resigned: last && o.userspace || o.err != nil && time.Since(o.failed) > tolerance,
		}.Write(lease, time.Now())
		return lease
	})
	if err != nil && !h.failing && !errors.Is(err, context.Canceled) {
		log.Log.Error(err, "Cannot renew the Lease")
	}
	h.failing = err != nil
}

// farewell is the last beat. A gateway whose tunnel ends with the process then carries on until another has taken over.
func (h *heart) farewell(ctx context.Context) {
	was := h.applied.Load()
	if h.beat(ctx, true); was == nil || !was.userspace || !was.IsGateway() {
		return
	}
	// Peers learn of the successor a moment after we do.
	const moment = time.Second
	var replaced time.Time
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, handover, true, func(context.Context) (bool, error) {
		if h.applied.Load().IsGateway() {
			replaced = time.Now()
		}
		return !replaced.IsZero() && time.Since(replaced) > moment, nil
	})
}
