package agent

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/datapath/kernel"
)

type agent struct {
	Options
	reporter report.Reporter
	kernel   kernel.Kernel
	leader   resolver
	prober   *prober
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
		prober: newProber(),
	}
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
		a.setupConditions(mgr),
		mgr.Add(lease),
		mgr.Add(a.prober),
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
	return cache.Options{
		NewInformer:       kube.NewInformer,
		DefaultTransform:  cache.TransformStripManagedFields(),
		DefaultNamespaces: map[string]cache.Config{o.Namespace: {}},
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}:          {Transform: kube.TrimNode},
			&coordinationv1.Lease{}: {Field: fields.OneTermEqualSelector("metadata.name", names.AgentLease(o.Node))},
			&appsv1.DaemonSet{}:     {Field: fields.OneTermEqualSelector("metadata.name", o.DaemonSet)},
		},
	}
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
