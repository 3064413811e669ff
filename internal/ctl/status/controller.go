package status

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

const (
	// recentRenewal is how close to our own clock a Lease's renewTime must be, to be believed at once.
	recentRenewal = 3 * time.Second
	// renewalTimeout is how long any other Lease is watched for a renewal: our clock may differ from the controller's.
	renewalTimeout = 1500 * time.Millisecond
	pollInterval   = 100 * time.Millisecond
)

// Controller returns a Problem unless a replica of the controller for a ClusterSet is active.
func Controller(ctx context.Context, reader client.Reader, set *v1alpha1.ClusterSet) error {
	role, election := manifests.Leader, names.LeaderElection
	if set.IsMember() {
		role, election = manifests.Member, names.MemberElection
	}
	if up, err := isRenewed(ctx, reader, set.Namespace, election); up || err != nil {
		return err
	}
	return problem.New("ControllerDown",
		"no replica of the %s's controller is active, so all else here may be out of date: "+
			"see `kubectl -n %s get pods`",
		role, set.Namespace)
}

// isRenewed reports whether a replica holds an election Lease and keeps renewing it.
func isRenewed(ctx context.Context, reader client.Reader, namespace, election string) (bool, error) {
	var liveness membership.Liveness
	err := wait.PollUntilContextTimeout(ctx, pollInterval, renewalTimeout, true, func(context.Context) (bool, error) {
		lease, err := kube.Get[coordinationv1.Lease](ctx, reader,
			client.ObjectKey{Namespace: namespace, Name: election})
		liveness = liveness.Observe(lease, time.Now())
		renewed := kube.OrNew(lease).Spec.RenewTime
		recent := renewed != nil && time.Since(renewed.Time).Abs() < recentRenewal
		return liveness.Held && (liveness.Renewing || recent), err
	})
	if wait.Interrupted(err) {
		return false, ctx.Err()
	}
	return err == nil, err
}
