package admin

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/serviceimport"
)

// pendingMember does not name Atoll's Namespace, which someone who exports a Service may not know.
const pendingMember = "the member's controller has not acted: see `atollctl status`"

// Export offers a Service to the set. Here the Admin's Namespace is the Service's.
func (a Admin) Export(ctx context.Context, name string, callers Callers) (err error) {
	serviceExport := &mcs.ServiceExport{ObjectMeta: a.meta(name)}
	serviceExport.Annotations, err = callers.annotations()
	if err != nil {
		return err
	}
	if a.DryRun {
		return a.apply(ctx, serviceExport)
	}
	set, err := a.anyMembership(ctx)
	if err != nil {
		return err
	}
	service, err := kube.Get[corev1.Service](ctx, a.Client, a.key(name))
	if err != nil {
		return err
	}
	if service == nil {
		return fmt.Errorf("there is no Service %s: check -n and --context", a.key(name))
	}
	if invalid := export.CheckService(set, a.key(name), service); invalid != nil {
		return invalid
	}
	rule, _ := access.Of(serviceExport) // It was just parsed.
	if strangers := rule.Strangers(set); strangers != nil {
		return fmt.Errorf("%w. To admit a cluster before it joins, annotate the ServiceExport", strangers)
	}
	if err := a.applyExport(ctx, serviceExport); err != nil {
		return err
	}
	if err := a.await(ctx, "the leader to accept it", func(ctx context.Context) (string, error) {
		serviceExport = &mcs.ServiceExport{}
		if err := a.Client.Get(ctx, a.key(name), serviceExport); err != nil {
			return "", err
		}
		return pendingExport(serviceExport)
	}); err != nil {
		return err
	}
	a.sayf("Service %s is exported.", a.key(name))
	a.sayCallers(set, serviceExport)
	if meta.IsStatusConditionFalse(set.Status.Conditions, v1alpha1.ConditionConnected) {
		a.sayf("This cluster is not connected to the leader: peers learn of any change once it is.")
	}
	if !set.Imports(a.Namespace) {
		a.sayf("This cluster does not import it itself: its spec.importNamespaces lacks %s.", a.Namespace)
	}
	if c := conditionOf(serviceExport, mcs.ServiceExportConditionConflict); c.Status == metav1.ConditionTrue {
		a.sayf("It conflicts with another cluster's: %s.", c.Message)
	}
	return nil
}

// pendingExport is for await: it is "" once the export is Ready, and an error if the leader refuses it.
func pendingExport(serviceExport *mcs.ServiceExport) (string, error) {
	ready := conditionOf(serviceExport, mcs.ServiceExportConditionReady)
	rule, _ := access.Of(serviceExport) // Its condition tells of a mistake.
	if ready.Status == "" ||
		conditionOf(serviceExport, v1alpha1.ConditionAccessRestricted).Message != rule.String() ||
		ready.ObservedGeneration != serviceExport.Generation ||
		conditionOf(serviceExport, mcs.ServiceExportConditionValid).Status != metav1.ConditionTrue {
		return pendingMember, nil
	}
	if ready.Status == metav1.ConditionTrue {
		return "", nil
	}
	if ready.Reason == string(mcs.ServiceExportReasonFailed) {
		return "", fmt.Errorf("%s exists, but is refused: %s", describe(serviceExport), ready.Message)
	}
	return ready.Message, nil
}

// conditionOf returns an empty condition for one that is absent.
func conditionOf(serviceExport *mcs.ServiceExport, conditionType mcs.ServiceExportConditionType) *metav1.Condition {
	return kube.OrNew(meta.FindStatusCondition(serviceExport.Status.Conditions, string(conditionType)))
}

// Unexport takes a Service back. Here the Admin's Namespace is the Service's.
func (a Admin) Unexport(ctx context.Context, name string) error {
	serviceExport, err := kube.Get[mcs.ServiceExport](ctx, a.Client, a.key(name))
	if err != nil {
		return err
	}
	if serviceExport == nil {
		a.sayf("Service %s is not exported from this cluster. `atollctl get services` shows those that export it.",
			a.key(name))
		return nil
	}
	set, membershipErr := a.anyMembership(ctx)
	if err := a.remove(ctx, serviceExport); err != nil {
		return err
	}
	if membershipErr != nil {
		a.donef("Deleted %s.", describe(serviceExport))
		return nil // A cluster that is no member has nothing to wait for.
	}
	if err := a.await(ctx, "the import to lose this cluster", func(ctx context.Context) (string, error) {
		imported, err := kube.Get[mcs.ServiceImport](ctx, a.Client, a.key(name))
		if serviceimport.RecordedAgreement(kube.OrNew(imported).Annotations).Contributors()[set.Spec.ClusterID] != nil {
			return pendingMember, err
		}
		return "", err
	}); err != nil {
		return err
	}
	a.donef("Service %s is no longer exported.", a.key(name))
	if meta.IsStatusConditionFalse(set.Status.Conditions, v1alpha1.ConditionConnected) {
		a.donef("This cluster is not connected to the leader: peers learn of it once it is.")
	}
	return nil
}

// anyMembership returns this cluster's ClusterSet as a member, in whichever Namespace.
func (a Admin) anyMembership(ctx context.Context) (*v1alpha1.ClusterSet, error) {
	set, err := clusterset.AnyMember(ctx, a.Client)
	if apierrors.IsForbidden(err) {
		// Those who may export their own Services need not be able to see Atoll's Namespace.
		return &v1alpha1.ClusterSet{}, nil
	}
	if set == nil && err == nil {
		return nil, errors.New("this cluster is not a member of a set: check --context, or run `atollctl join`")
	}
	return set, err
}
