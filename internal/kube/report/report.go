// Package report tells users what they must act on: as a condition, an Event and
// a line in the log, once for each change. It writes through package converge, and knows no controller.
package report

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/problem"
)

// Subject is an API type that has conditions.
type Subject[T any] interface {
	kube.Object[T]
	Conditions() *[]metav1.Condition
}

// Reporter writes to the objects of one cluster.
type Reporter struct {
	Cluster converge.Cluster
	Events  events.EventRecorder
	// Namespace is Atoll's own.
	Namespace string
}

// Conditions sets conditions on obj, in at most one write. They describe the
// generation of obj that the caller saw.
func Conditions[T any, P Subject[T]](ctx context.Context, r Reporter, obj P, conditions ...metav1.Condition) error {
	return Status(ctx, r, obj, func(stored *T) []metav1.Condition {
		return Set(P(stored).Conditions(), obj.GetGeneration(), conditions...)
	})
}

// Status lets mutate change the status of obj, unless another object has taken
// its name. It announces the conditions that mutate returns.
func Status[T any, P kube.Object[T]](
	ctx context.Context, r Reporter, obj P, mutate func(*T) (changed []metav1.Condition),
) error {
	var changed []metav1.Condition
	_, err := converge.For[T, P](r.Cluster, nil).Status(ctx, client.ObjectKeyFromObject(obj), func(stored *T) {
		changed = nil // An earlier attempt may have lost a conflict.
		if P(stored).GetUID() == obj.GetUID() {
			changed = mutate(stored)
		}
	})
	if err != nil {
		return err
	}
	for _, c := range changed {
		r.announce(ctx, obj, c)
	}
	return nil
}

// Bad reports whether a person should act on a condition. All but upstream's Conflict are true when all is well.
func Bad(c metav1.Condition) bool {
	return (c.Status == metav1.ConditionTrue) == (c.Type == string(mcs.ServiceExportConditionConflict))
}

// Refusal sets the Accepted condition of obj to false for p, or removes it if p is nil.
func Refusal[T any, P Subject[T]](ctx context.Context, r Reporter, obj P, p *problem.Problem) error {
	if p != nil {
		return Conditions(ctx, r, obj, problem.Condition(v1alpha1.ConditionAccepted, p))
	}
	if meta.FindStatusCondition(*obj.Conditions(), v1alpha1.ConditionAccepted) == nil {
		return nil // If the cache is behind, its next event brings us back.
	}
	_, err := converge.For[T, P](r.Cluster, nil).Status(ctx, client.ObjectKeyFromObject(obj), func(stored *T) {
		meta.RemoveStatusCondition(P(stored).Conditions(), v1alpha1.ConditionAccepted)
	})
	return err
}

// Set puts conditions into list, and returns those that differ from what it had.
func Set(list *[]metav1.Condition, generation int64, conditions ...metav1.Condition) (changed []metav1.Condition) {
	for _, c := range conditions {
		old := meta.FindStatusCondition(*list, c.Type)
		if old == nil || old.Status != c.Status || old.Reason != c.Reason || old.Message != c.Message {
			changed = append(changed, c)
		}
		c.ObservedGeneration = generation
		meta.SetStatusCondition(list, c)
	}
	return changed
}

// announce logs a condition that has changed, and raises an Event if it is bad.
func (r Reporter) announce(ctx context.Context, obj client.Object, c metav1.Condition) {
	logger := log.FromContext(ctx)
	if !Bad(c) && obj.GetNamespace() != r.Namespace {
		logger = logger.V(1) // There may be thousands of Services.
	}
	logger.Info("Condition changed", "kind", kube.KindOf(obj), "object", client.ObjectKeyFromObject(obj).String(),
		"type", c.Type, "status", c.Status, "reason", c.Reason, "message", c.Message)
	if Bad(c) {
		// An Event's note holds 1,024 bytes.
		r.Events.Eventf(obj, nil, corev1.EventTypeWarning, c.Reason, c.Type, "%.900s", c.Message)
	}
}

// Conflict returns upstream's Conflict condition.
func Conflict(conflicts []v1alpha1.Conflict) metav1.Condition {
	var reasons, messages []string
	for _, conflict := range conflicts {
		reasons, messages = append(reasons, string(conflict.Reason)), append(messages, conflict.Message)
	}
	if len(conflicts) == 0 {
		return metav1.Condition{
			Type:   string(mcs.ServiceExportConditionConflict),
			Status: metav1.ConditionFalse,
			Reason: string(mcs.ServiceExportReasonNoConflicts),
		}
	}
	return metav1.Condition{
		Type:    string(mcs.ServiceExportConditionConflict),
		Status:  metav1.ConditionTrue,
		Reason:  strings.Join(reasons, ","),
		Message: strings.Join(messages, "; "),
	}
}

// Retire removes, of some types that are present only while something is wrong, those that are not among current.
func Retire(list *[]metav1.Condition, current []metav1.Condition, types ...string) {
	for _, conditionType := range types {
		if meta.FindStatusCondition(current, conditionType) == nil {
			meta.RemoveStatusCondition(list, conditionType)
		}
	}
}
