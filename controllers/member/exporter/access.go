package exporter

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/problem"
)

// This file tells of a ServiceExport's rule of access. The member's agents and proxies enforce it.

// reportAccess comes before all else, so that the last good rule is noted whatever becomes of the export.
func (e *exporter) reportAccess(ctx context.Context, p publication) error {
	if p.origin.Export == nil {
		return nil
	}
	var peers v1alpha1.ClusterInfoImportList
	if rule, _ := access.Of(p.origin.Export); rule != nil {
		if err := e.Local.List(ctx, &peers, client.InNamespace(e.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	return report.Status(ctx, e.Reporter, p.origin.Export, func(stored *mcs.ServiceExport) []metav1.Condition {
		conditions := accessConditions(p.Set, stored, peers.Items)
		report.Retire(&stored.Status.Conditions, conditions,
			v1alpha1.ConditionAccessRestricted, v1alpha1.ConditionAccessValid, v1alpha1.ConditionAccessEnforced)
		return report.Set(&stored.Status.Conditions, stored.Generation, conditions...)
	})
}

func accessConditions(
	set *v1alpha1.ClusterSet, export *mcs.ServiceExport, peers []v1alpha1.ClusterInfoImport,
) []metav1.Condition {
	rule, mistyped := access.Of(export)
	if rule == nil {
		return nil
	}
	conditions := []metav1.Condition{rule.Condition()}
	if invalid := problem.Join(mistyped, rule.Strangers(set), rule.SelectsNobody(set)); invalid != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionAccessValid, invalid))
	}
	if unenforced := rule.Unenforced(set, peers); unenforced != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionAccessEnforced, unenforced))
	}
	return conditions
}

// restricted returns the Services that have a rule.
func (e *exporter) restricted(context.Context) (requests []reconcile.Request) {
	for _, export := range e.origins.Exports() {
		if rule, _ := access.Of(export); rule != nil {
			requests = append(requests, enqueue.Service(client.ObjectKeyFromObject(export))...)
		}
	}
	return requests
}

var accessChanged = enqueue.When(func(before, after *v1alpha1.ClusterSet) bool {
	sameState := func(a, b v1alpha1.Peer) bool { return a.State == b.State }
	return access.PeersChanged(before, after) || before.Spec.Network != after.Spec.Network ||
		!slices.EqualFunc(before.Status.Peers, after.Status.Peers, sameState)
})
