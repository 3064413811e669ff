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
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// unwritable tells, on the ClusterSet, of the ServiceImports that Atoll needs
// and may not write. They cannot carry that condition themselves.
type unwritable struct {
	*link.Link
	imports kube.Index[*mcs.ServiceImport]
}

func setupUnwritable(mgr manager.Manager, l *link.Link) (err error) {
	u := &unwritable{Link: l}
	u.imports, err = kube.AddIndex(mgr.GetCache(), &mcs.ServiceImport{}, "unwritable", u.keys)
	if err != nil {
		return err
	}
	whileAny := predicate.NewPredicateFuncs(func(client.Object) bool { return len(u.imports.Get(anyService)) > 0 })
	return builder.ControllerManagedBy(mgr).Named("import-obstructions").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&mcs.ServiceImport{}, enqueue.By(u.requests)).
		WatchesRawSource(l.Watch(&v1alpha1.ResourceImport{}, enqueue.Singleton, enqueue.OnCreateOrDelete, whileAny)).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest)).
		Complete(u)
}

func (u *unwritable) problemWith(i *mcs.ServiceImport) *problem.Problem {
	return writer[mcs.ServiceImport](u.Link, client.ObjectKeyFromObject(i)).Obstacle(i)
}

func (u *unwritable) keys(i *mcs.ServiceImport) []string {
	if u.problemWith(i) == nil {
		return nil
	}
	return []string{anyService}
}

func (u *unwritable) requests(i *mcs.ServiceImport) []reconcile.Request {
	if u.problemWith(i) == nil {
		return nil
	}
	return enqueue.SingletonRequest(context.Background())
}

func (u *unwritable) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := u.State(ctx)
	if state.Leader == nil {
		return reconcile.Result{}, err
	}
	var found []*problem.Problem
	for _, i := range u.imports.Get(anyService) {
		key := state.Leader.Key(names.ServiceImport(client.ObjectKeyFromObject(i)))
		proposal, err := kube.Peek[v1alpha1.ResourceImport](ctx, state.Leader, key)
		if err != nil {
			return reconcile.Result{}, err
		}
		if proposal != nil && state.Set.Imports(i.Namespace) {
			found = append(found, u.problemWith(i))
		}
	}
	imported := problem.Condition(v1alpha1.ConditionServicesImported, problem.Join(found...))
	return reconcile.Result{}, report.Conditions(ctx, u.Reporter, state.Set, imported)
}
