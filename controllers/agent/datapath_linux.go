package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/problem"
)

// resyncInterval is how soon drift in the kernel is found.
const resyncInterval = 3 * time.Second

// outcome is the result of applying one plan to the kernel.
type outcome struct {
	// Facts include what lingers. member is false as soon as the cluster has left its set.
	datapath.Facts
	member bool

	tunnels   map[string]datapath.Tunnel
	probes    []datapath.Probe
	publicKey string
	// filters is set if peers may connect only to the openings.
	filters bool
	// userspace is set if the tunnel between gateways ends with this process.
	userspace bool
	err       error
	// failingSince has a meaning only with err.
	failingSince time.Time
}

var (
	specChanged = builder.WithPredicates(predicate.GenerationChangedPredicate{})
	peerChanged = builder.WithPredicates(enqueue.When(func(before, after *v1alpha1.ClusterInfoImport) bool {
		return before.Generation != after.Generation || !ptr.Equal(before.Status.GatewayMove, after.Status.GatewayMove)
	}))
)

func (a *agent) setupDatapath(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("datapath").
		WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&corev1.Node{}, enqueue.Singleton, builder.WithPredicates(enqueue.When(kube.NodeChanged))).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&v1alpha1.ClusterGateway{}, enqueue.Singleton, specChanged).
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.Singleton, peerChanged).
		Complete(a)
}

// Reconcile reads only caches, and only synced ones. So it neither waits for the API server nor acts on partial facts.
func (a *agent) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	facts, err := a.gather(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	extended := a.extend(ctx, facts)
	a.mu.Lock()
	defer a.mu.Unlock()
	latest := a.apply(ctx, extended)
	latest.member = facts.Set != nil
	if before := a.applied.Load(); before != nil && before.err != nil {
		latest.failingSince = before.failingSince
	}
	a.prober.setTargets(latest.probes)
	a.noteReceipts(latest)
	a.applied.Store(latest)
	signal(a.prober.changes)
	if latest.err != nil {
		return reconcile.Result{}, latest.err
	}
	return reconcile.Result{RequeueAfter: resyncInterval}, nil
}

func (a *agent) gather(ctx context.Context) (datapath.Facts, error) {
	cached := a.reporter.Cluster
	set, setErr := clusterset.Member(ctx, cached, a.Namespace)
	nodes, nodesErr := kube.ListNodes(ctx, cached)
	gateway, gatewayErr := kube.Peek[v1alpha1.ClusterGateway](ctx, cached, a.key(v1alpha1.ActiveGatewayName))
	var imports v1alpha1.ClusterInfoImportList
	importsErr := cached.List(ctx, &imports, client.UnsafeDisableDeepCopy)
	blackholes, kernelErr := a.kernel.Blackholes()
	if err := errors.Join(setErr, nodesErr, gatewayErr, importsErr, kernelErr); err != nil {
		return datapath.Facts{}, err
	}

	own := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == a.Node })
	if own < 0 {
		return datapath.Facts{}, fmt.Errorf("there is no Node %q: check --node-name", a.Node)
	}
	return datapath.Facts{
		Set:        set,
		Node:       &nodes[own],
		Nodes:      nodes,
		Gateway:    gateway,
		Imports:    imports.Items,
		Blackholes: blackholes,
	}, nil
}

// extend adds what lingers, and the leader's addresses.
func (a *agent) extend(ctx context.Context, facts datapath.Facts) datapath.Facts {
	facts = a.linger.Extend(facts, time.Now())
	if facts.Set != nil {
		facts.Leader = a.leader.resolve(ctx, facts.Set.Spec.Leader.Server)
	}
	return facts
}

// apply plans for the facts, and writes the plan to the kernel.
func (a *agent) apply(ctx context.Context, facts datapath.Facts) *outcome {
	var (
		changes          []string
		publicKey        string
		applyErr, keyErr error
	)
	plan := datapath.Make(facts)
	a.noteRefusals(ctx)
	openErr := a.syncOpenings(ctx, facts.Set, plan.PodCIDRs)
	if facts.Set == nil {
		changes, applyErr = a.kernel.Cleanup()
	} else {
		changes, applyErr = a.kernel.Apply(plan)
	}
	if facts.MayBeGateway() {
		publicKey, keyErr = a.kernel.PublicKey()
	}
	if len(changes) > 0 {
		log.FromContext(ctx).Info("Changed the kernel", "changes", problem.Few(changes, "; "))
		log.FromContext(ctx).V(1).Info("All changes", "changes", changes)
	}
	return &outcome{
		Facts:        facts,
		tunnels:      plan.Tunnels,
		probes:       plan.Probes,
		filters:      plan.Firewall != nil && !plan.Firewall.AllPods,
		publicKey:    publicKey,
		userspace:    a.kernel.InUserspace(),
		err:          errors.Join(openErr, applyErr, keyErr),
		failingSince: time.Now(),
	}
}
