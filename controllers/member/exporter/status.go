package exporter

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// exportedByAtoll is the message of a Ready condition that is ours.
const exportedByAtoll = "Atoll's leader has accepted the Service"

// report writes the conditions of the ServiceExport, if they have changed.
func (e *exporter) report(ctx context.Context, p publication, result outcome) error {
	serviceExport := p.origin.Export
	if serviceExport == nil {
		e.pending.end(p.service)
		return nil
	}
	conditions, err := p.readiness(ctx, result)
	if err != nil {
		return err
	}
	if len(conditions) == 0 || conditions[0].Reason != string(mcs.ServiceExportReasonPending) {
		e.pending.end(p.service)
	} else if wait := e.pending.untilReported(p.service); wait > 0 {
		p.requeue.Within(wait)
		return nil
	}
	conditions = append(conditions, problem.Condition(mcs.ServiceExportConditionValid, p.origin.Invalid))
	if _, mistyped := routing.Annotated(serviceExport.Annotations, v1alpha1.AnnotationPrefer, p.Set); mistyped != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionPreferenceValid, mistyped))
	}
	_, mistyped := routing.AnnotatedWeights(serviceExport.Annotations, v1alpha1.AnnotationWeights, p.Set)
	if mistyped != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionWeightsValid, mistyped))
	}
	agreed := &kube.OrNew(p.agreement).Service
	shortfall := problem.Join(export.Shortfall(p.Set, serviceExport, p.origin.Service, agreed), p.misrouted())
	if shortfall != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionFullyExported, shortfall))
	}
	return e.setConditions(ctx, serviceExport, conditions...)
}

// readiness returns the Ready and then the Conflict condition. One that is left out stays as it is.
func (p publication) readiness(ctx context.Context, result outcome) ([]metav1.Condition, error) {
	was := readyCondition(p.origin.Export)
	wasPublished := was.Status == metav1.ConditionTrue && was.ObservedGeneration == p.origin.Export.Generation
	switch {
	case p.origin.Invalid != nil:
		why := "the ServiceExport is not valid: " + p.origin.Invalid.Reason + ": " + p.origin.Invalid.Message
		return []metav1.Condition{failed(why), report.Conflict(nil)}, nil
	case p.Leader == nil && (p.Down == nil || wasPublished):
		return nil, nil // Peers keep what was published.
	case p.Leader == nil:
		return []metav1.Condition{waiting("this cluster is not connected to the leader: see `atollctl status`")}, nil
	}

	name := names.ServiceImport(p.service)
	agreed, err := kube.Peek[v1alpha1.ResourceImport](ctx, p.Leader, p.Leader.Key(name))
	contributor := agreed.Contributor(p.Set.Spec.ClusterID)
	conflict := report.Conflict(nil)
	if contributor != nil {
		conflict = report.Conflict(agreed.Spec.Conflicts)
	}
	switch refusal := problem.Join(result.problems...); {
	case refusal != nil:
		return []metav1.Condition{failed(refusal.Reason + ": " + refusal.Message), conflict}, err
	case result.failure != nil:
		return []metav1.Condition{waiting(result.failure.Error()), conflict}, err
	case !contributor.Merged(result.published):
		return []metav1.Condition{waiting("the leader has not merged the Service into ResourceImport " + name +
			" yet: if that lasts, run `atollctl status` on the leader")}, err
	}
	ready := mcs.NewServiceExportCondition(
		mcs.ServiceExportConditionReady, metav1.ConditionTrue, mcs.ServiceExportReasonExported, exportedByAtoll)
	return []metav1.Condition{ready, conflict}, err
}

// reportLeft corrects a Ready condition of ours in a cluster that is no longer a
// member. Other ServiceExports there may be another implementation's.
func (e *exporter) reportLeft(ctx context.Context, key types.NamespacedName) error {
	export, err := kube.Peek[mcs.ServiceExport](ctx, e.Local, key)
	if export == nil || readyCondition(export).Message != exportedByAtoll {
		return err
	}
	return e.setConditions(ctx, export, report.Conflict(nil),
		waiting("this cluster is not a member of a set: run `atollctl join`"))
}

func (e *exporter) setConditions(ctx context.Context, export *mcs.ServiceExport, conditions ...metav1.Condition) error {
	return report.Status(ctx, e.Reporter, export, func(stored *mcs.ServiceExport) []metav1.Condition {
		report.Retire(&stored.Status.Conditions, conditions,
			v1alpha1.ConditionPreferenceValid, v1alpha1.ConditionWeightsValid, v1alpha1.ConditionFullyExported)
		return report.Set(&stored.Status.Conditions, export.Generation, conditions...)
	})
}

func readyCondition(export *mcs.ServiceExport) *metav1.Condition {
	return kube.OrNew(meta.FindStatusCondition(export.Status.Conditions, string(mcs.ServiceExportConditionReady)))
}

func failed(why string) metav1.Condition { return notReady(mcs.ServiceExportReasonFailed, why) }

func waiting(why string) metav1.Condition { return notReady(mcs.ServiceExportReasonPending, why) }

func notReady(reason mcs.ServiceExportConditionReason, why string) metav1.Condition {
	return problem.Condition(mcs.ServiceExportConditionReady, problem.New(reason, "%s", why))
}
