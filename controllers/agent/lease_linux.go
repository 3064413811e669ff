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
	"k8s.io/utils/ptr"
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
	// resignAfter is how long the kernel may refuse a plan before the agent resigns.
	resignAfter = 3 * time.Second
	// handoverTimeout is the longest that a gateway which shuts down waits for its successor.
	handoverTimeout = 3 * time.Second
	// peerDelay is how much later than this Node the peers learn of the successor.
	peerDelay = time.Second
)

// leaseRenewer keeps the agent Lease.
type leaseRenewer struct {
	*agent
	leases *converge.Writer[coordinationv1.Lease, *coordinationv1.Lease]

	mu sync.Mutex
	// stopped is set by the last renewal.
	stopped bool
	renewed time.Time
}

func newLeaseRenewer(mgr manager.Manager, a *agent) (*leaseRenewer, error) {
	// With HTTP/2 a request that times out leaves its connection to the next, and a dead one would outlast the Lease.
	config := rest.CopyConfig(mgr.GetConfig())
	config.NextProtos = []string{"http/1.1"}
	options := client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}
	live, liveErr := client.New(config, options)
	options.Cache = &client.CacheOptions{Reader: mgr.GetCache()}
	cached, cachedErr := client.New(config, options)
	return &leaseRenewer{agent: a, leases: agentLeases(converge.NewCluster(cached, live))},
		errors.Join(liveErr, cachedErr)
}

func agentLeases(cluster converge.Cluster) *converge.Writer[coordinationv1.Lease, *coordinationv1.Lease] {
	return converge.For[coordinationv1.Lease](cluster, converge.OwnedBy(v1alpha1.ManagedByAgent))
}

// Start implements manager.Runnable.
func (r *leaseRenewer) Start(ctx context.Context) error {
	ticker := time.NewTicker(election.RenewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			r.write(ctx, renewal)
		case <-r.news:
			r.write(ctx, update)
		}
	}
}

// occasion is why the Lease is written.
type occasion int

const (
	// update is no renewal, or a busy agent would be a fast clock for the others.
	update occasion = iota
	renewal
	lastRenewal
)

// write writes nothing until the kernel is set up, so that no Node is elected before it can serve.
func (r *leaseRenewer) write(ctx context.Context, why occasion) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := r.applied.Load()
	if o == nil || r.stopped {
		return
	}
	last := why == lastRenewal
	r.stopped = last
	if why != update || r.renewed.IsZero() {
		r.renewed = time.Now().Truncate(time.Microsecond) // As it is stored.
	}

	ctx, cancel := context.WithTimeout(ctx, 2*election.RenewInterval)
	defer cancel()
	_, err := r.leases.Converge(ctx, r.key(names.AgentLease(r.Node)),
		func(current *coordinationv1.Lease) *coordinationv1.Lease { return r.wantedLease(current, o, last) })
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Log.Error(err, "Cannot renew the Lease")
	}
}

// wantedLease returns the Lease as renewed, or nil. In a cluster that is no member it tells only of an obstacle.
func (r *leaseRenewer) wantedLease(current *coordinationv1.Lease, o *outcome, last bool) *coordinationv1.Lease {
	obstacle := r.obstacle.Load()
	if !o.member && ptr.Deref(obstacle, "") == "" {
		return nil
	}
	lease := kube.OrNew(current)
	lease.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Node", Name: o.Node.Name, UID: o.Node.UID},
	}
	if !o.member {
		election.AgentReport{Node: r.Node, Obstacle: obstacle}.Write(lease, r.renewed)
		return lease
	}
	tunnelEnds := last && o.userspace
	kernelFails := o.err != nil && time.Since(o.failingSince) > resignAfter
	report := election.AgentReport{
		Node:       r.Node,
		Receipts:   r.receipts.Load(),
		Obstacle:   obstacle,
		Candidate:  o.MayBeGateway(),
		PublicKey:  o.publicKey,
		Resigned:   tunnelEnds || kernelFails,
		Restarting: last && !o.userspace,
		RoundTrips: r.prober.roundTrips(),
	}
	if o.ReportsReach() && !last { // Nobody would keep the last one true.
		report.Reach = r.prober.reach()
	}
	if o.Gateway != nil && r.prober.hasGivenUp(o.Gateway.Spec.NodeName) {
		report.LostGateway = o.Gateway.Spec.NodeName
	}
	if tunnelEnds && o.IsGateway() {
		report.LostGateway = r.Node
	}
	report.Write(lease, r.renewed)
	return lease
}

// shutDown makes the last renewal. A gateway whose tunnel ends with the process then waits for another to take over.
func (r *leaseRenewer) shutDown(ctx context.Context) {
	o := r.applied.Load()
	r.write(ctx, lastRenewal)
	if o == nil || !o.userspace || !o.IsGateway() {
		return
	}
	var lastAsGateway time.Time
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, handoverTimeout, true,
		func(context.Context) (handedOver bool, _ error) {
			if r.applied.Load().IsGateway() {
				lastAsGateway = time.Now()
			}
			return !lastAsGateway.IsZero() && time.Since(lastAsGateway) > peerDelay, nil
		})
}
