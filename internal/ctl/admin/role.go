package admin

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// CheckRole fails if the cluster has only the other of the two roles, as it does with a wrong --context.
// What cannot be read is left for the command itself to meet.
func (a Admin) CheckRole(ctx context.Context, role manifests.Role) error {
	role = role.Beside()
	sets, _ := clusterset.List(ctx, a.Client, metav1.NamespaceAll)
	hasRole := func(set v1alpha1.ClusterSet) bool { return set.IsMember() == (role == manifests.Member) }
	if len(sets) == 0 || slices.ContainsFunc(sets, hasRole) {
		return nil
	}
	if installed, err := a.isInstalled(ctx, role); installed || err != nil {
		return nil
	}
	if role == manifests.Member {
		return fmt.Errorf("this cluster is the leader of the set %s, and no member: use a member's --context",
			sets[0].Name)
	}
	return fmt.Errorf("this cluster is the member %s of the set %s, and not its leader: use the leader's --context",
		sets[0].Spec.ClusterID, sets[0].Name)
}
