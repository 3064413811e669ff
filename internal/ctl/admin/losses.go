package admin

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/typo"
)

// This file tells, in a dry run, what traffic a member's going would affect.

func (a Admin) sayLosses(clusterID string, losses []status.Loss) {
	if len(losses) == 0 {
		a.sayf("The other members would lose no ready endpoint with %s.", clusterID)
		return
	}
	a.sayf("The other members would lose these ready endpoints of %s:", clusterID)
	for _, l := range losses {
		switch {
		case l.Left == 0:
			a.sayf("  %s loses %d, and would have NONE", l.Service, l.Lost)
		case len(l.Stranded) > 0:
			a.sayf("  %s loses %d and keeps %d, but would have NONE that %s may call",
				l.Service, l.Lost, l.Left, strings.Join(l.Stranded, ", "))
		default:
			a.sayf("  %s loses %d, and keeps %d", l.Service, l.Lost, l.Left)
		}
	}
}

// sayLossesOfRemoval runs on the leader.
func (a Admin) sayLossesOfRemoval(ctx context.Context, clusterID string) error {
	states, err := a.memberStates(ctx)
	if err != nil {
		return err
	}
	if _, known := states[clusterID]; !known {
		a.sayf("The set has no member %s%s.", clusterID, typo.Hint(clusterID, slices.Sorted(maps.Keys(states))))
		return nil
	}
	losses, err := status.LossesAtLeader(ctx, a.Client, a.Namespace, clusterID)
	if err != nil {
		return err
	}
	a.sayLosses(clusterID, losses)
	a.sayf("%s itself would lose every import. `atollctl leave --dry-run` there lists them.", clusterID)
	return nil
}

// sayLossesOfLeaving runs on a member.
func (a Admin) sayLossesOfLeaving(ctx context.Context, set *v1alpha1.ClusterSet) error {
	self := set.Spec.ClusterID
	imported, err := status.Services(ctx, a.Client, metav1.NamespaceAll)
	if err != nil {
		return err
	}
	losses, err := a.askLeaderForLosses(ctx, set)
	if err != nil {
		a.sayf("The leader cannot be read (%s), so this goes by what %s imports.", oneLine(err), self)
		losses = status.Losses(imported, nil, self)
	}
	a.sayLosses(self, losses)

	if len(imported) > 0 {
		a.sayf("In %s, these names under clusterset.local would have no endpoint:", self)
	}
	for _, s := range imported {
		var own, remote int
		for _, from := range s.Clusters {
			if from.ClusterID == self {
				own += from.Ready
			} else {
				remote += from.Ready
			}
		}
		a.sayf("  %s/%s has %d ready here, and %d in other members", s.Namespace, s.Name, own, remote)
	}
	return nil
}

func (a Admin) askLeaderForLosses(ctx context.Context, set *v1alpha1.ClusterSet) ([]status.Loss, error) {
	credentials, err := a.credentialsOf(ctx, set)
	if err != nil {
		return nil, err
	}
	leader, err := a.connect(ctx, credentials)
	if err != nil {
		return nil, err
	}
	defer leader.Close()
	return status.LossesAtLeader(ctx, leader.Direct, credentials.Namespace, set.Spec.ClusterID)
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
