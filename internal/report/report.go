// Package report tells users what they must act on: as a condition, an Event and
// a line in the log, once for each change.
package report

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/scheme"
)

// Subject is an API type that has conditions.
type Subject[T any] interface {
	converge.Object[T]
	Conditions() *[]metav1.Condition
}

// Reporter writes to the objects of one cluster.
type Reporter struct {
	Cluster converge.Cluster
	Events  events.EventRecorder
}

// Conditions sets conditions on obj, in at most one write. They describe the
// generation of obj that the caller saw.
func Conditions[T any, P Subject[T]](ctx context.Context, r Reporter, obj P, conditions ...metav1.Condition) error {
	var news []metav1.Condition
	_, err := converge.For[T, P](r.Cluster, nil).Status(ctx, client.ObjectKeyFromObject(obj), func(stored *T) {
		news = nil
		if P(stored).GetUID() == obj.GetUID() {
			news = Set(P(stored).Conditions(), obj.GetGeneration(), conditions...)
		}
	})
	if err != nil {
		return err
	}
	for _, c := range news {
		r.Announce(ctx, obj, c, c.Status == metav1.ConditionFalse)
	}
	return nil
}

// Refusal sets the Accepted condition of obj to false for p, or removes it if p is nil.
func Refusal[T any, P Subject[T]](ctx context.Context, r Reporter, obj P, p *problem.Problem) error {
	if p != nil {
		return Conditions(ctx, r, obj, problem.Condition(v1alpha1.ConditionAccepted, p))
	}
	_, err := converge.For[T, P](r.Cluster, nil).Status(ctx, client.ObjectKeyFromObject(obj), func(stored *T) {
		meta.RemoveStatusCondition(P(stored).Conditions(), v1alpha1.ConditionAccepted)
	})
	return err
}

// Set puts conditions into list, and returns those that say something new.
func Set(list *[]metav1.Condition, generation int64, conditions ...metav1.Condition) (news []metav1.Condition) {
	for _, c := range conditions {
		old := meta.FindStatusCondition(*list, c.Type)
		if old == nil || old.Status != c.Status || old.Reason != c.Reason || old.Message != c.Message {
			news = append(news, c)
		}
		c.ObservedGeneration = generation
		meta.SetStatusCondition(list, c)
	}
	return news
}

// Announce logs a condition that has changed, and raises an Event if it is bad.
func (r Reporter) Announce(ctx context.Context, obj client.Object, c metav1.Condition, bad bool) {
	log.FromContext(ctx).Info("Condition changed", "kind", scheme.Kind(obj), "object", client.ObjectKeyFromObject(obj).String(),
		"type", c.Type, "status", c.Status, "reason", c.Reason, "message", c.Message)
	if bad {
		// An Event's note holds 1,024 bytes.
		r.Events.Eventf(obj, nil, corev1.EventTypeWarning, c.Reason, c.Type, "%.900s", c.Message)
	}
}
