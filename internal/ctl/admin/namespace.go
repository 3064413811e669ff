package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
)

// ExportNamespace offers all Services of the Admin's Namespace to the set, also those that come later.
func (a Admin) ExportNamespace(ctx context.Context, callers Callers) error {
	rule, err := callers.annotations()
	if err != nil {
		return err
	}
	set, err := a.anyMembership(ctx)
	if err != nil {
		return err
	}
	if invalid := export.CheckSource(set, a.Namespace); invalid != nil {
		return invalid
	}
	if strangers := strangersIn(rule, set); strangers != nil {
		return strangers
	}
	namespace, err := a.editNamespace(ctx, func(namespace *corev1.Namespace) error {
		replaceRule(namespace, rule)
		namespace.Annotations = labels.Merge(namespace.Annotations, labels.Set{v1alpha1.AnnotationExport: "true"})
		if _, unclear := export.Whole(namespace); unclear != nil {
			return fmt.Errorf("first correct the Namespace: %w", unclear)
		}
		return nil
	})
	if err != nil {
		return err
	}
	services, err := a.matching(ctx, Selection{All: true})
	if err != nil {
		return err
	}
	existing, err := a.exports(ctx)
	if err != nil {
		return err
	}

	var kept []*corev1.Service
	var apart []string
	for i := range services {
		service, stored := &services[i], existing[services[i].Name]
		switch _, unclear := export.OptsOut(service); {
		case stored != nil && !export.FollowsNamespace(stored):
			apart = append(apart, service.Name)
		case export.ForNamespace(namespace, service, stored.DeepCopy()) != nil:
			kept = append(kept, service)
		case unclear != nil:
			a.sayf("Service %s is not exported: %s.", a.key(service.Name), unclear)
		}
	}
	if err := awaitEach(ctx, a, "the leader to accept its Services", kept,
		func(ctx context.Context, service *corev1.Service) (string, error) {
			stored, err := kube.Get[mcs.ServiceExport](ctx, a.Client, a.key(service.Name))
			if stored == nil {
				return pendingMember, err
			}
			wanted := kube.OrNew(export.ForNamespace(namespace, service, stored.DeepCopy()))
			if !maps.Equal(stored.Annotations, wanted.Annotations) {
				return pendingMember, nil
			}
			return pendingExport(stored)
		}); err != nil {
		return err
	}
	a.donef("Namespace %s is exported, with %d Services now and those that come later.", a.Namespace, len(kept))
	if apart != nil {
		a.sayf("These have a ServiceExport or a rule of their own, so the Namespace's does not restrict them: %s.",
			problem.Few(apart, ", "))
	}
	return nil
}

// UnexportNamespace undoes ExportNamespace. The ServiceExports that users have made or changed stay.
func (a Admin) UnexportNamespace(ctx context.Context) error {
	existing, err := a.exports(ctx)
	if err != nil {
		return err
	}
	// The rule stays, so that the Namespace is not open to all when it is exported again.
	namespace, err := a.editNamespace(ctx, func(namespace *corev1.Namespace) error {
		if metav1.HasAnnotation(namespace.ObjectMeta, v1alpha1.AnnotationExport) {
			namespace.Annotations[v1alpha1.AnnotationExport] = "false"
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !metav1.HasAnnotation(namespace.ObjectMeta, v1alpha1.AnnotationExport) {
		a.sayf("Namespace %s is not exported as a whole.", a.Namespace)
	}

	var removed []*mcs.ServiceExport
	var staying []string
	for _, name := range slices.Sorted(maps.Keys(existing)) {
		if export.Claimed(existing[name]) {
			staying = append(staying, name)
			continue
		}
		if err := a.remove(ctx, existing[name]); err != nil {
			return err
		}
		removed = append(removed, existing[name])
	}
	if err := a.awaitWithdrawal(ctx, removed); err != nil {
		return err
	}
	if staying != nil {
		a.sayf("These have a ServiceExport or settings of their own, and stay exported: %s. "+
			"`atollctl unexport service --all -n %s` takes them back.", problem.Few(staying, ", "), a.Namespace)
	}
	return nil
}

// readNamespace returns an empty one to those who may export their own Services, but not read their Namespace.
func (a Admin) readNamespace(ctx context.Context) (*corev1.Namespace, error) {
	namespace, err := kube.Get[corev1.Namespace](ctx, a.Client, client.ObjectKey{Name: a.Namespace})
	if apierrors.IsForbidden(err) {
		err = nil
	}
	return kube.OrNew(namespace), err
}

// editNamespace changes the annotations of the Admin's Namespace, in one write.
func (a Admin) editNamespace(ctx context.Context, change func(*corev1.Namespace) error) (*corev1.Namespace, error) {
	namespace, err := kube.Get[corev1.Namespace](ctx, a.Client, client.ObjectKey{Name: a.Namespace})
	if err != nil {
		return nil, err
	}
	if namespace == nil {
		return nil, fmt.Errorf("there is no Namespace %s: check the name and --context", a.Namespace)
	}
	before := namespace.DeepCopy()
	if err := change(namespace); err != nil {
		return nil, err
	}
	if a.DryRun {
		shown := &corev1.Namespace{}
		shown.Name, shown.Annotations = namespace.Name, namespace.Annotations
		return namespace, a.apply(ctx, shown)
	}
	if maps.Equal(before.Annotations, namespace.Annotations) {
		return namespace, nil
	}
	return namespace, a.Client.Patch(ctx, namespace, client.MergeFrom(before))
}
