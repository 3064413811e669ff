// Package global makes a Service's own name reach the whole set, where it has the annotation atoll.dev/global.
// It reads only the member's own objects, and never edits a user's Service.
//
// internal/serviceimport/global decides, and says how.
package global

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/global"
)

// Reconciler looks after one Service's name at a time.
type Reconciler struct {
	*link.Link
	// slices has Atoll's own, and derived the derived Services, by the Service that they are for.
	slices  kube.Index[*discoveryv1.EndpointSlice]
	derived kube.Index[*corev1.Service]
	// told has the last Problem of each Service, so that an Event tells of it once.
	told sync.Map
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	facts, err := r.gather(ctx, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	imported, err := kube.Peek[mcs.ServiceImport](ctx, r.Local, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	needed, ofImport := global.NeedsService(imported, facts.Service)
	refused, serviceErr := problem.Split(r.writeService(ctx, req.NamespacedName, imported, needed))

	plan := global.Decide(facts)
	problems, slicesErr := r.writeSlices(ctx, req.Namespace, &plan).Split()
	problems = append(problems, plan.Problem, ofImport, refused)
	r.tell(req.NamespacedName, facts.Service, imported, problem.Join(problems...))
	return reconcile.Result{}, errors.Join(serviceErr, slicesErr)
}

// Settled reports whether a Service's own name leads where its import does, or is not meant to.
func (r *Reconciler) Settled(ctx context.Context, service types.NamespacedName) (bool, error) {
	facts, err := r.gather(ctx, service)
	return err == nil && len(global.Decide(facts).Writes) == 0, err
}

func (r *Reconciler) gather(ctx context.Context, key types.NamespacedName) (global.Facts, error) {
	state, err := r.State(ctx)
	if err != nil {
		return global.Facts{}, err
	}
	f := global.Facts{Self: kube.OrNew(state.Set).Spec.ClusterID}
	f.Service, err = r.services().Read(ctx, key)
	if err != nil {
		return f, err
	}
	if derived := r.derived.Get(key.String()); len(derived) > 0 && state.Set != nil {
		f.Derived = derived[0]
	}
	for _, cached := range r.slices.Get(key.String()) {
		if serviceimport.Marked(cached) {
			f.Imported = append(f.Imported, cached)
			continue
		}
		switch slice, err := r.copies().Fresh(ctx, client.ObjectKeyFromObject(cached), cached); {
		case err != nil:
			return f, err
		case slice == nil:
		case serviceimport.IsGlobalCopy(slice):
			f.Copies = append(f.Copies, slice)
		default:
			f.Written = append(f.Written, slice)
		}
	}
	return f, nil
}

// writeService keeps or removes the Service that Atoll makes for a ServiceImport, which may be nil.
func (r *Reconciler) writeService(
	ctx context.Context, key types.NamespacedName, imported *mcs.ServiceImport, needed bool,
) error {
	_, err := r.services().Converge(ctx, key, func(current *corev1.Service) *corev1.Service {
		if current != nil && !export.MadeForImport(current) {
			return current
		}
		if !needed {
			return nil
		}
		if agreement := serviceimport.RecordedAgreement(imported.Annotations); agreement != nil {
			return global.ServiceFor(agreement, current)
		}
		return current
	})
	return err
}

func (r *Reconciler) writeSlices(ctx context.Context, namespace string, plan *global.Plan) export.Outcome {
	return export.WriteInOrder(plan.Writes, func(w export.Write) (string, error) {
		writer := r.copies()
		if wanted := plan.Wanted[w.Name]; wanted != nil && !serviceimport.IsGlobalCopy(wanted) {
			itsWriter := managedBy(wanted.Labels[discoveryv1.LabelManagedBy])
			writer = converge.For[discoveryv1.EndpointSlice](r.Local, itsWriter)
		}
		written, err := writer.Converge(ctx, client.ObjectKey{Namespace: namespace, Name: w.Name},
			func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice { return plan.Apply(w, current) })
		return kube.Version(written), err
	})
}

// tell raises an Event, since Atoll writes no condition on a user's Service. Either object may be nil.
func (r *Reconciler) tell(
	key types.NamespacedName, service *corev1.Service, imported *mcs.ServiceImport, p *problem.Problem,
) {
	var subject client.Object
	switch {
	case p != nil && service != nil:
		subject = service
	case p != nil && imported != nil:
		subject = imported
	default:
		r.told.Delete(key)
		return
	}
	if last, _ := r.told.Swap(key, p.Message); last != p.Message {
		r.Reporter.Events.Eventf(subject, nil, corev1.EventTypeWarning, p.Reason, "ReachTheSet", "%.900s", p.Message)
	}
}

func (r *Reconciler) services() *converge.Writer[corev1.Service, *corev1.Service] {
	return converge.For[corev1.Service](r.Local, converge.OwnedBy(v1alpha1.ManagedByGlobal))
}

func (r *Reconciler) copies() *converge.Writer[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice] {
	return converge.For[discoveryv1.EndpointSlice](r.Local, managedBy(v1alpha1.GlobalSliceManager)).
		OrMarked(serviceimport.IsGlobalCopy).
		WithoutSlowCreates()
}

func managedBy(manager string) labels.Set { return labels.Set{discoveryv1.LabelManagedBy: manager} }
