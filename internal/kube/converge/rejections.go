package converge

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// rejectedKey has a context's *atomic.Bool, which is set once the API server has rejected a write.
type rejectedKey struct{}

// RetryingRejections runs a reconcile again, at growing intervals, for as long as the API server rejects one of its
// writes as invalid. No event tells when that server is upgraded, or when a policy is lifted.
func RetryingRejections(r reconcile.Reconciler) reconcile.Func {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, 30*time.Second)
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		var rejected atomic.Bool
		result, err := r.Reconcile(context.WithValue(ctx, rejectedKey{}, &rejected), req)
		if err != nil {
			return result, err
		}
		if !rejected.Load() {
			backoff.Forget(req)
			return result, nil
		}
		if after := backoff.When(req); result.RequeueAfter == 0 || after < result.RequeueAfter {
			result.RequeueAfter = after
		}
		return result, nil
	}
}

// rejection turns an API server's answer that a write is invalid into a Problem, and has the reconcile retried.
func rejection(ctx context.Context, write string, err error) *problem.Problem {
	if rejected, ok := ctx.Value(rejectedKey{}).(*atomic.Bool); ok {
		rejected.Store(true)
	}
	p := problem.New(v1alpha1.ReasonRejected, "the API server refuses to %s: %v", write, err)
	for _, causeType := range []metav1.CauseType{
		metav1.CauseTypeFieldValueInvalid, metav1.CauseTypeFieldValueNotSupported,
		metav1.CauseTypeForbidden, metav1.CauseTypeTooLong, metav1.CauseTypeTooMany,
	} {
		if cause, ok := apierrors.StatusCause(err, causeType); ok {
			p.Field = cause.Field
		}
	}
	return p
}
