package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
)

const pollInterval = 50 * time.Millisecond

// await polls until pending returns "". Any other text says what is still missing, and ends up in the timeout's error.
func (a Admin) await(ctx context.Context, what string, pending func(context.Context) (string, error)) error {
	if a.DryRun || a.Wait == 0 {
		return nil
	}
	a.sayf("Waiting for %s...", what)
	lastReason := "the API server did not answer"
	err := wait.PollUntilContextTimeout(ctx, pollInterval, a.Wait, true, func(ctx context.Context) (bool, error) {
		reason, err := pending(ctx)
		if err != nil {
			return false, err
		}
		lastReason = reason
		return reason == "", nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("gave up waiting for %s after %s: %s", what, a.Wait, lastReason)
	}
	return err
}

// awaitEach is await for several things. One that is done is not asked about again.
func awaitEach[T any](
	ctx context.Context, a Admin, what string, items []T, pending func(context.Context, T) (string, error),
) error {
	return a.await(ctx, what, func(ctx context.Context) (string, error) {
		for ; len(items) > 0; items = items[1:] {
			if reason, err := pending(ctx, items[0]); reason != "" || err != nil {
				return reason, err
			}
		}
		return "", nil
	})
}

// pendingCondition is for await: it is "" once the condition is true for the set's current generation.
func (a Admin) pendingCondition(set *v1alpha1.ClusterSet, conditionType string, role manifests.Role) string {
	c := meta.FindStatusCondition(set.Status.Conditions, conditionType)
	if c == nil || c.ObservedGeneration != set.Generation {
		return a.pendingController(role)
	}
	return c.Message
}

func (a Admin) pendingController(role manifests.Role) string {
	return fmt.Sprintf("the %s's controller has not acted, and will once it runs: see `kubectl -n %s get pods`",
		role, a.Namespace)
}
