package importer

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// services keeps, for each imported Service, a ServiceImport, a derived Service and an EndpointSlice a shard.
type services struct {
	*link.Link
	origins *origin.Finder
	// The indexes have what Atoll derived, by Service.
	slices   kube.Index[*discoveryv1.EndpointSlice]
	derived  kube.Index[*corev1.Service]
	imported kube.Index[*mcs.ServiceImport]
	memo     export.Memo[premises]
	later    enqueue.Callbacks
	holds    *holds
	hearsay  hearsay
}

// service is one reconcile of one Service. The objects in it are caches' own.
type service struct {
	link.State
	key     types.NamespacedName
	writers writers
	hearsay *hearsay
	// call has this reconcile repeated.
	call enqueue.Callback

	// wanted is false where nothing is imported at all.
	wanted   bool
	origin   origin.Origin
	exports  []*v1alpha1.ResourceExport
	proposed *v1alpha1.ResourceImport
	// cut are the peers that no packet can reach.
	cut []string
	// What stands in this cluster. The first two may be someone else's.
	imported *mcs.ServiceImport
	derived  *corev1.Service
	slices   []*discoveryv1.EndpointSlice

	recorded, agreed *serviceimport.Agreement
	offers           map[string]serviceimport.Offer
	obstacles        []*problem.Problem
	mistyped         *problem.Problem
	// held counts the slices that stay as they are.
	held int
}

type writers struct {
	imported *converge.Writer[mcs.ServiceImport, *mcs.ServiceImport]
	derived  *converge.Writer[corev1.Service, *corev1.Service]
	slices   *converge.Writer[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]
}

func (s *services) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	svc, err := s.gather(ctx, req.NamespacedName)
	if svc == nil {
		return reconcile.Result{}, err
	}
	svc.call = s.later.For(req)
	svc.agree()
	err = s.apply(ctx, svc)
	s.holds.note(svc.key, svc.held)
	return reconcile.Result{}, err
}

// gather returns nil if there is nothing to decide, or not yet enough to decide on.
func (s *services) gather(ctx context.Context, key types.NamespacedName) (*service, error) {
	state, err := s.State(ctx)
	if err != nil || state.Set != nil && !surveyed(state.Set) {
		return nil, err
	}
	owner := serviceimport.OwnerLabels(key.Name)
	svc := &service{State: state, key: key, hearsay: &s.hearsay, slices: s.slices.Get(key.String()), writers: writers{
		converge.For[mcs.ServiceImport](s.Local, owner), converge.For[corev1.Service](s.Local, owner), converge.For[discoveryv1.EndpointSlice](s.Local, owner),
	}}
	var failed [6]error
	svc.imported, failed[0] = svc.writers.imported.Read(ctx, key)
	svc.derived, failed[1] = svc.writers.derived.Read(ctx, svc.derivedKey())
	if state.Set != nil && state.Set.Imports(key.Namespace) {
		var namespace *corev1.Namespace
		namespace, failed[2] = kube.Peek[corev1.Namespace](ctx, s.Local, client.ObjectKey{Name: key.Namespace})
		// Beside someone else's ServiceImport, our slices would show up in its DNS.
		taken := svc.imported != nil && !svc.writers.imported.Owns(svc.imported) && svc.ownDerived() == nil
		svc.wanted = namespace != nil && namespace.DeletionTimestamp == nil && !taken
	}
	if svc.wanted {
		svc.origin, failed[3] = s.origins.Find(ctx, state.Set, key)
		failed[4] = svc.gatherLeader(ctx)
		svc.cut, failed[5] = s.cut(ctx, state.Set)
	}
	if err := errors.Join(failed[:]...); err != nil {
		return nil, err
	}
	if svc.proposed == nil && svc.imported == nil && svc.derived == nil && len(svc.slices) == 0 {
		s.memo.Keep(key, premises{}, nil)
		s.holds.note(key, 0)
		return nil, nil
	}
	return svc, nil
}

// apply makes the derived Service first, since slices must not attach to someone
// else's, and removes the ServiceImport last, since it has the Agreement.
func (s *services) apply(ctx context.Context, svc *service) error {
	if svc.agreed == nil {
		staying, err := svc.applySlices(ctx, &s.memo)
		// With no Agreement on record and the leader away, nothing is known.
		if err != nil || staying > 0 || svc.wanted && svc.recorded == nil && svc.Leader == nil {
			return err
		}
		if _, err := svc.writers.derived.Converge(ctx, svc.derivedKey(), converge.Remove); err != nil {
			return err
		}
		_, err = svc.writers.imported.Converge(ctx, svc.key, converge.Remove)
		return err
	}
	if bridge := svc.agreed.Bridge(svc.recorded); bridge != nil {
		step := *svc
		step.agreed = bridge
		if _, err := step.applySlices(ctx, &export.Memo[premises]{}); err != nil {
			return err
		}
		svc.slices = s.slices.Get(svc.key.String())
	}
	derived, err := svc.applyDerived(ctx)
	_, failed := svc.applySlices(ctx, &s.memo)
	err = errors.Join(err, failed)
	return errors.Join(err, svc.applyImport(ctx, s.Reporter, derived, err))
}

func (svc *service) derivedKey() client.ObjectKey {
	return client.ObjectKey{Namespace: svc.key.Namespace, Name: names.DerivedService(svc.key.Name)}
}

// ownDerived returns the derived Service, unless it is absent or someone else's.
func (svc *service) ownDerived() *corev1.Service {
	if svc.derived == nil || !svc.writers.derived.Owns(svc.derived) {
		return nil
	}
	return svc.derived
}

// note keeps a Problem for the ServiceImport's status, and returns any other error.
func (svc *service) note(err error) error {
	obstacle, err := problem.Split(err)
	if obstacle != nil {
		svc.obstacles = append(svc.obstacles, obstacle)
	}
	return err
}

// surveyed reports whether the member knows its peers, and has looked for its own networks, which no import may point into.
func surveyed(set *v1alpha1.ClusterSet) bool {
	return set.Status.LeaderUID != "" && meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionCIDRsKnown) != nil
}
