package importer

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// obstructions tells, on the ClusterSet, of the ServiceImports that Atoll needs
// and may not write. They cannot carry that condition themselves.
type obstructions struct {
	*link.Link
	unwritable kube.Index[*mcs.ServiceImport]
}

func setupObstructions(mgr manager.Manager, l *link.Link) (err error) {
	o := &obstructions{Link: l}
	if o.unwritable, err = kube.AddIndex(mgr.GetCache(), &mcs.ServiceImport{}, "unwritable", func(i *mcs.ServiceImport) []string {
		if o.obstacle(i) != nil {
			return []string{anyService}
		}
		return nil
	}); err != nil {
		return err
	}
	someUnwritable := predicate.NewPredicateFuncs(func(client.Object) bool { return len(o.unwritable.Get(anyService)) > 0 })
	return builder.ControllerManagedBy(mgr).Named("import-obstructions").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&mcs.ServiceImport{}, enqueue.By(func(i *mcs.ServiceImport) []reconcile.Request {
			if o.obstacle(i) == nil {
				return nil
			}
			return enqueue.SingletonRequest(context.Background())
		})).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceImport{}, enqueue.Singleton, enqueue.OnCreateOrDelete, someUnwritable)).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest)).
		Complete(o)
}

func (o *obstructions) obstacle(i *mcs.ServiceImport) *problem.Problem {
	return converge.For[mcs.ServiceImport](o.Local, serviceimport.OwnerLabels(i.Name)).Obstacle(i)
}

func (o *obstructions) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := o.State(ctx)
	if state.Leader == nil {
		return reconcile.Result{}, err
	}
	var found []*problem.Problem
	for _, i := range o.unwritable.Get(anyService) {
		proposed, err := kube.Peek[v1alpha1.ResourceImport](ctx, state.Leader, state.Leader.Key(names.ServiceImport(client.ObjectKeyFromObject(i))))
		if err != nil {
			return reconcile.Result{}, err
		}
		if proposed != nil && state.Set.Imports(i.Namespace) {
			found = append(found, o.obstacle(i))
		}
	}
	return reconcile.Result{}, report.Conditions(ctx, o.Reporter, state.Set, problem.Condition(v1alpha1.ConditionServicesImported, problem.Join(found...)))
}
