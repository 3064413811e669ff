package agent

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/datapath/kernel"
)

type agent struct {
	Options
	reporter report.Reporter
	kernel   kernel.Kernel
	leader   resolver
	prober   *prober
	// applied is nil until the kernel has first been set up.
	applied atomic.Pointer[outcome]
}

// outcome is the last that was made of the kernel.
type outcome struct {
	datapath.Facts
	tunnels   map[string]datapath.Tunnel
	publicKey string
	userspace bool
	// err has lasted since failed.
	err    error
	failed time.Time
}

// Run runs an agent until ctx ends and it has said goodbye.
func Run(ctx context.Context, config *rest.Config, base manager.Options, o Options) error {
	base.Cache = cacheOptions(o)
	mgr, err := manager.New(config, base)
	if err != nil {
		return err
	}
	a := &agent{Options: o, kernel: kernel.Kernel{StateDir: o.StateDir}, prober: newProber(), reporter: report.Reporter{
		Cluster: converge.NewCluster(mgr.GetClient(), mgr.GetAPIReader()), Events: mgr.GetEventRecorder(names.Agent), Namespace: o.Namespace,
	}}
	heart, err := newHeart(mgr, a)
	if err != nil {
		return err
	}
	if _, err := mgr.GetCache().GetInformer(ctx, &appsv1.DaemonSet{}); err != nil {
		return err
	}
	if err := errors.Join(a.setupDatapath(mgr), a.setupTunnels(mgr), mgr.Add(heart), mgr.Add(a.prober),
		mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("datapath", a.ready)); err != nil {
		return err
	}

	// The manager outlives the signal: a handover needs this Node to follow the new gateway.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var uninstalled atomic.Bool
	context.AfterFunc(ctx, func() {
		defer stop()
		if uninstalled.Store(a.uninstalled(running)); !uninstalled.Load() {
			heart.farewell(running)
		}
	})
	if err := mgr.Start(running); err != nil || !uninstalled.Load() {
		return err
	}
	log.Log.Info("Atoll is being uninstalled: cleaning up")
	_, err = a.kernel.Cleanup()
	a.retract(context.WithoutCancel(ctx))
	return err
}

// Cleanup removes all of Atoll's from this Node, and returns what that was.
func Cleanup(stateDir string) ([]string, error) {
	return (&kernel.Kernel{StateDir: stateDir}).Cleanup()
}

func cacheOptions(o Options) cache.Options {
	return cache.Options{
		NewInformer: kube.NewInformer, DefaultTransform: cache.TransformStripManagedFields(),
		DefaultNamespaces: map[string]cache.Config{o.Namespace: {}},
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}:          {Transform: kube.TrimNode},
			&coordinationv1.Lease{}: {Field: fields.OneTermEqualSelector("metadata.name", names.AgentLease(o.Node))},
			&appsv1.DaemonSet{}:     {Field: fields.OneTermEqualSelector("metadata.name", o.DaemonSet)},
		},
	}
}

func (a *agent) setupDatapath(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("datapath").WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&corev1.Node{}, enqueue.Singleton, builder.WithPredicates(enqueue.When(kube.NodeChanged))).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&v1alpha1.ClusterGateway{}, enqueue.Singleton, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.ClusterInfoImport{}, enqueue.Singleton, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(a)
}

func (a *agent) ready(*http.Request) error {
	if o := a.applied.Load(); o != nil {
		return o.err
	}
	return errors.New("the kernel is not set up yet")
}

func (a *agent) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: a.Namespace, Name: name}
}
