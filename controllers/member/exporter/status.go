package exporter

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// exportedByAtoll is the message of a Ready condition that is ours.
const exportedByAtoll = "Atoll's leader has accepted the Service"

// report writes the conditions of the ServiceExport, if they have changed. failure is that of publishing.
func (e *exporter) report(ctx context.Context, p *publication, failure error) error {
	export := p.origin.Export
	if export == nil {
		e.patience.end(p.service)
		return nil
	}
	conditions, err := p.readiness(ctx, failure)
	if err != nil {
		return err
	}
	if len(conditions) == 0 || conditions[0].Reason != string(mcs.ServiceExportReasonPending) {
		e.patience.end(p.service)
	} else if wait := e.patience.left(p.service); wait > 0 {
		p.again.Within(wait) // Mostly it passes in a moment, and is not worth two writes.
		return nil
	}
	conditions = append(conditions, problem.Condition(mcs.ServiceExportConditionValid, p.origin.Invalid))
	if _, mistyped := routing.Annotated(export.Annotations, v1alpha1.AnnotationPrefer, p.Set); mistyped != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionPreferenceValid, mistyped))
	}
	return e.setConditions(ctx, export, conditions...)
}

// readiness returns the Ready and then the Conflict condition. One that is left out stays as it is.
func (p *publication) readiness(ctx context.Context, failure error) ([]metav1.Condition, error) {
	was := readyCondition(p.origin.Export)
	switch {
	case p.origin.Invalid != nil:
		return []metav1.Condition{notReady(mcs.ServiceExportReasonFailed, "the ServiceExport is not valid"), report.Conflict(nil)}, nil
	case p.Leader == nil && (p.Down == nil || was.Status == metav1.ConditionTrue && was.ObservedGeneration == p.origin.Export.Generation):
		return nil, nil // Peers keep what was published.
	case p.Leader == nil:
		return []metav1.Condition{notReady(mcs.ServiceExportReasonPending, "this cluster is not connected to the leader: see `atollctl status`")}, nil
	}

	agreed, err := kube.Peek[v1alpha1.ResourceImport](ctx, p.Leader, p.Leader.Key(names.ServiceImport(p.service)))
	contributor := agreed.Contributor(p.Set.Spec.ClusterID)
	conflict := report.Conflict(nil)
	if contributor != nil {
		conflict = report.Conflict(agreed.Spec.Conflicts)
	}
	ready := mcs.NewServiceExportCondition(mcs.ServiceExportConditionReady, metav1.ConditionTrue, mcs.ServiceExportReasonExported, exportedByAtoll)
	switch obstacle := problem.Join(p.obstacles...); {
	case obstacle != nil:
		ready = notReady(mcs.ServiceExportReasonFailed, obstacle.Reason+": "+obstacle.Message)
	case failure != nil:
		ready = notReady(mcs.ServiceExportReasonPending, failure.Error())
	case !contributor.Merged(p.published):
		return []metav1.Condition{notReady(mcs.ServiceExportReasonPending, "the leader has not merged the Service into ResourceImport "+
			names.ServiceImport(p.service)+" yet: if that lasts, run `atollctl status` on the leader")}, err
	}
	return []metav1.Condition{ready, conflict}, err
}

// reportLeft corrects a Ready condition of ours in a cluster that is no longer a
// member. Other ServiceExports there may be another implementation's.
func (e *exporter) reportLeft(ctx context.Context, key types.NamespacedName) error {
	export, err := kube.Peek[mcs.ServiceExport](ctx, e.Local, key)
	if export == nil || readyCondition(export).Message != exportedByAtoll {
		return err
	}
	return e.setConditions(ctx, export, report.Conflict(nil), notReady(mcs.ServiceExportReasonPending, "this cluster is not a member of a set: run `atollctl join`"))
}

func (e *exporter) setConditions(ctx context.Context, export *mcs.ServiceExport, conditions ...metav1.Condition) error {
	return report.Status(ctx, e.Reporter, export, func(stored *mcs.ServiceExport) []metav1.Condition {
		report.Retire(&stored.Status.Conditions, conditions, v1alpha1.ConditionPreferenceValid)
		return report.Set(&stored.Status.Conditions, export.Generation, conditions...)
	})
}

func readyCondition(export *mcs.ServiceExport) *metav1.Condition {
	return kube.OrNew(meta.FindStatusCondition(export.Status.Conditions, string(mcs.ServiceExportConditionReady)))
}

func notReady(reason mcs.ServiceExportConditionReason, message string) metav1.Condition {
	return problem.Condition(mcs.ServiceExportConditionReady, problem.New(reason, "%s", message))
}

// patience is how long each ServiceExport may yet be Pending before we say so.
// It lasts while others are getting through: the leader is then only busy, and
// thousands of status writes would make it busier.
type patience struct {
	mu       sync.Mutex
	since    map[types.NamespacedName]time.Time
	progress time.Time
}

func (p *patience) left(key types.NamespacedName) time.Duration {
	const idle, busy = 3 * time.Second, 10 * time.Minute
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.since == nil {
		p.since = map[types.NamespacedName]time.Time{}
	}
	if p.since[key].IsZero() {
		p.since[key] = time.Now()
	}
	waited := time.Since(p.since[key])
	return min(idle-min(waited, time.Since(p.progress)), busy-waited)
}

func (p *patience) end(key types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, waited := p.since[key]; waited {
		delete(p.since, key)
		p.progress = time.Now()
	}
}
