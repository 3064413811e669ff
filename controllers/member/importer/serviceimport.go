package importer

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/problem"
)

// importStatus is what is wrong with an import. Each part may be nil.
type importStatus struct {
	notReady *problem.Problem
	// partial tells what the import works without.
	partial *problem.Problem
}

// partial tells of both. What cannot be had here gives the reason, since only this condition tells of that.
func partial(lacking, leftOut *problem.Problem) *problem.Problem {
	both := problem.Join(lacking, leftOut)
	if lacking != nil {
		both.Reason = lacking.Reason
	}
	return both
}

// writeImport writes the ServiceImport and its status. derived may be nil.
func (s *services) writeImport(
	ctx context.Context, key types.NamespacedName, p plan.Plan,
	derived *corev1.Service, assigned listeners.List, wrong importStatus,
) error {
	w := writer[mcs.ServiceImport](s.Link, key)
	imported, err := w.Converge(ctx, key, func(current *mcs.ServiceImport) *mcs.ServiceImport {
		wanted := p.Agreement.ServiceImport(current, derived)
		assigned.Put(wanted.Annotations)
		return wanted
	})
	if imported == nil {
		_, err = problem.Split(err) // The ClusterSet tells of one that cannot be written: see unwritable.go.
		return err
	}

	conditions := importConditions(p, imported, wrong)
	return report.Status(ctx, s.Reporter, imported, func(stored *mcs.ServiceImport) []metav1.Condition {
		status := &stored.Status
		status.EndpointSliceObjects = mcs.EndpointSliceObjectsPresent
		status.Clusters = nil
		for _, c := range p.Agreement.Clusters {
			status.Clusters = append(status.Clusters, mcs.ClusterStatus{Cluster: c.ClusterID})
		}
		report.Retire(&status.Conditions, conditions, v1alpha1.ConditionAllIPFamilies, v1alpha1.ConditionFullyImported,
			v1alpha1.ConditionPreferenceValid, v1alpha1.ConditionWeightsValid,
			string(mcs.ServiceExportConditionConflict))
		return report.Set(&status.Conditions, imported.Generation, conditions...)
	})
}

// importConditions returns Ready, and those that are present only while something is wrong.
func importConditions(p plan.Plan, imported *mcs.ServiceImport, wrong importStatus) []metav1.Condition {
	conditions := []metav1.Condition{problem.Condition(mcs.ServiceImportConditionReady, wrong.notReady)}
	if wrong.partial != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionFullyImported, wrong.partial))
	}
	if missing := lacking(p.Agreement.Service.IPFamilies, imported.Spec.IPFamilies); len(missing) > 0 {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionAllIPFamilies,
			problem.New(mcs.ServiceImportReasonIPFamilyNotSupported,
				"this cluster has no %s Service network, so the ClusterSet IP is %s only, "+
					"and reaches only the endpoints of that family",
				missing[0], imported.Spec.IPFamilies[0])))
	}
	if p.InvalidPreference != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionPreferenceValid, p.InvalidPreference))
	}
	if p.InvalidWeights != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionWeightsValid, p.InvalidWeights))
	}
	if len(p.Agreement.Conflicts) > 0 {
		conditions = append(conditions, report.Conflict(p.Agreement.Conflicts))
	}
	return conditions
}
