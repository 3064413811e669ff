package agent

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/datapath/kernel"
)

type agent struct {
	Options
	reporter report.Reporter
	leader   resolver
	linger   datapath.Linger
	prober   *prober
	// news has a message when the Lease should be written before its time.
	news chan struct{}

	// mu guards the kernel and the openings, which two controllers change.
	mu       sync.Mutex
	kernel   kernel.Kernel
	openings openings
	// receipts are those for the Lease. They are nil while the Node keeps peers from no Pod.
	receipts atomic.Pointer[string]
	// obstacle is what findObstacle last returned.
	obstacle atomic.Pointer[string]

	// applied is the latest outcome. It is nil until the kernel has first been set up.
	applied atomic.Pointer[outcome]
}

// Run runs an agent until ctx ends, and then until it has handed over or cleaned up.
func Run(ctx context.Context, config *rest.Config, base manager.Options, o Options) error {
	base.Cache = cacheOptions(o)
	mgr, err := manager.New(config, base)
	if err != nil {
		return err
	}
	a := &agent{
		Options: o,
		reporter: report.Reporter{
			Cluster:   converge.NewCluster(mgr.GetClient(), mgr.GetAPIReader()),
			Events:    mgr.GetEventRecorder(names.Agent),
			Namespace: o.Namespace,
		},
		kernel: kernel.Kernel{StateDir: o.StateDir},
		news:   make(chan struct{}, 1),
	}
	a.prober = newProber(a.tellNews)
	registerMetrics()
	lease, err := newLeaseRenewer(mgr, a)
	if err != nil {
		return err
	}
	// No controller watches the DaemonSet, but isUninstalled reads it from the cache.
	if _, err := mgr.GetCache().GetInformer(ctx, &appsv1.DaemonSet{}); err != nil {
		return err
	}
	if err := errors.Join(
		a.setupDatapath(mgr),
		a.setupOpenings(mgr),
		a.setupConditions(mgr),
		mgr.Add(lease),
		mgr.Add(a.prober),
		mgr.Add(manager.RunnableFunc(a.watchCNI)),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("datapath", a.ready),
	); err != nil {
		return err
	}
	return a.run(ctx, mgr, lease)
}

// run lets the manager outlive ctx: a handover needs this Node to follow the new gateway.
func (a *agent) run(ctx context.Context, mgr manager.Manager, lease *leaseRenewer) error {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var uninstalled atomic.Bool
	context.AfterFunc(ctx, func() {
		defer stop()
		if a.isUninstalled(running) {
			uninstalled.Store(true)
		} else {
			lease.shutDown(running)
		}
	})
	if err := mgr.Start(running); err != nil || !uninstalled.Load() {
		return err
	}

	log.Log.Info("Atoll is being uninstalled: cleaning up")
	_, err := a.kernel.Cleanup()
	a.removeLeaseAndConditions(context.WithoutCancel(ctx))
	return err
}

// Cleanup removes all that Atoll has put on this Node, and returns what that was.
func Cleanup(stateDir string) ([]string, error) {
	return (&kernel.Kernel{StateDir: stateDir}).Cleanup()
}

func cacheOptions(o Options) cache.Options {
	own := map[string]cache.Config{o.Namespace: {}}
	named := func(name string) cache.ByObject {
		return cache.ByObject{Namespaces: own, Field: fields.OneTermEqualSelector("metadata.name", name)}
	}
	return cache.Options{
		NewInformer:      kube.NewInformer,
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}:                {Transform: kube.TrimNode},
			&corev1.Service{}:             {Transform: origin.Trim},
			&discoveryv1.EndpointSlice{}:  {Transform: trimSlice, Label: notImported},
			&v1alpha1.ClusterSet{}:        {Namespaces: own},
			&v1alpha1.ClusterGateway{}:    {Namespaces: own},
			&v1alpha1.ClusterInfoImport{}: {Namespaces: own},
			&coordinationv1.Lease{}:       named(names.AgentLease(o.Node)),
			&appsv1.DaemonSet{}:           named(o.DaemonSet),
		},
	}
}

func (a *agent) ready(*http.Request) error {
	if o := a.applied.Load(); o != nil {
		return o.err
	}
	return errors.New("the kernel is not set up yet")
}

// tellNews has the Lease written before its time.
func (a *agent) tellNews() { signal(a.news) }

func (a *agent) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: a.Namespace, Name: name}
}
