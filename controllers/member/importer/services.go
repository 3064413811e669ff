package importer

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// services keeps, for each imported Service, a ServiceImport, a derived Service and an EndpointSlice for each shard.
type services struct {
	*link.Link
	origins *origin.Finder

	// The indexes have what Atoll derived, by Service.
	slices  kube.Index[*discoveryv1.EndpointSlice]
	derived kube.Index[*corev1.Service]
	imports kube.Index[*mcs.ServiceImport]
	// These have what gives the remote Pods of a headless Service their addresses.
	hostServices kube.Index[*corev1.Service]
	hostSlices   kube.Index[*discoveryv1.EndpointSlice]

	// allocator must first be called once this replica is elected.
	allocator func() *listeners.Allocator
	// waiting has the Services that wait for a listener. unwantedHosts has since when each host lingers.
	waiting, unwantedHosts sync.Map

	memo        export.Memo[plan.Inputs]
	unconfirmed withdrawal.UnconfirmedCopies
	retained    *retainedSlices
	lag         propagationLag
	networks    networks
	// justClosed has the keys of the slices that have lost their ports within closedFor.
	justClosed *cache.Expiring
	callbacks  enqueue.Callbacks
}

func (s *services) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	f, err := s.gather(ctx, req)
	if f == nil {
		return reconcile.Result{}, err
	}
	p := plan.Decide(&f.Facts)
	if p.Agreement == nil {
		return reconcile.Result{}, s.remove(ctx, f, p)
	}
	return s.write(ctx, f, p)
}

// write makes the derived Service before the slices, which must not attach to someone else's.
func (s *services) write(ctx context.Context, f *facts, p plan.Plan) (reconcile.Result, error) {
	p.AttachTo(f.derived)
	if first, renames := p.PortRenaming(); renames {
		if _, err := s.writeSlices(ctx, f, first); err != nil {
			return reconcile.Result{}, err
		}
	}

	// A failure stops none of the later steps: endpoints must flow, and the status tells what failed.
	derived, omitted, err := s.writeDerived(ctx, f, p.Agreement)
	derivedProblem, derivedErr := problem.Split(err)
	p.AttachTo(derived)
	slices, slicesErr := s.writeSlices(ctx, f, p)
	failure := errors.Join(derivedErr, slicesErr)
	var requeue enqueue.Soonest
	provided := proxiesOutcome{listeners: f.Proxies.Listeners}
	var proxiesErr error
	if slices.ByName != nil { // Otherwise they could not be read, and what they need is unknown.
		provided, proxiesErr = s.provide(ctx, f, slices.Needs, &requeue)
	}

	status := importStatus{
		notReady: problem.Join(append(slices.problems, derivedProblem)...),
		partial:  partial(problem.Join(omitted, provided.unmet), slices.Faults()),
	}
	if status.notReady == nil && failure != nil {
		status.notReady = problem.New(mcs.ServiceImportReasonPending, "%v", failure)
	}
	importErr := s.writeImport(ctx, f.key, p, derived, provided.listeners, status)
	if err := errors.Join(failure, proxiesErr, importErr); err != nil {
		return reconcile.Result{}, err
	}
	if slices.Closing || slices.HandingOver {
		requeue.Within(closedFor)
	}
	return reconcile.Result{RequeueAfter: requeue.After()}, nil
}

// remove deletes the ServiceImport last, since it has the Agreement on which retained slices depend.
func (s *services) remove(ctx context.Context, f *facts, p plan.Plan) error {
	slices, err := s.writeSlices(ctx, f, p)
	if err != nil {
		return err
	}
	if slices.Staying > 0 || p.Undecided {
		return nil
	}
	if err := s.release(ctx, f.key); err != nil {
		return err
	}
	if _, err := writer[corev1.Service](s.Link, f.key).Converge(ctx, f.derivedKey, converge.Remove); err != nil {
		return err
	}
	_, err = writer[mcs.ServiceImport](s.Link, f.key).Converge(ctx, f.key, converge.Remove)
	return err
}

// writer returns the Writer of one kind of object that is derived for a Service.
func writer[T any, P kube.Object[T]](l *link.Link, service types.NamespacedName) *converge.Writer[T, P] {
	return converge.For[T, P](l.Local, serviceimport.OwnerLabels(service.Name)).
		OrMarked(serviceimport.Marked).
		WithoutSlowCreates()
}
