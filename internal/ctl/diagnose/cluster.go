package diagnose

import (
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// cluster is one context of the kubeconfig.
type cluster struct {
	client.Client
	context string
	// member and leader are its ClusterSets, if it has them.
	member, leader *v1alpha1.ClusterSet
	// err is why the cluster cannot be read, in which case nothing is known of it.
	err error
}

// readClusters finds the ClusterSets of each context.
// Of several leaders in one cluster it takes that of the members' set, or else the oldest.
func readClusters(ctx context.Context, clients map[string]client.Client) (all []*cluster) {
	leaders := map[*cluster][]*v1alpha1.ClusterSet{}
	var membersSet string
	for _, name := range slices.Sorted(maps.Keys(clients)) {
		c := &cluster{Client: clients[name], context: name}
		sets, err := clusterset.List(ctx, c, metav1.NamespaceAll)
		if !meta.IsNoMatchError(err) { // A cluster without the CRD has no sets.
			c.err = err
		}
		for _, set := range sets {
			if !set.IsMember() {
				leaders[c] = append(leaders[c], &set)
			} else if c.member == nil {
				c.member, membersSet = &set, set.Name
			}
		}
		all = append(all, c)
	}
	for c, sets := range leaders {
		i := slices.IndexFunc(sets, func(set *v1alpha1.ClusterSet) bool { return set.Name == membersSet })
		c.leader = sets[max(i, 0)]
	}
	return all
}

// unreadable is the Finding for a cluster that gave err. To be denied only keeps us from seeing.
func (c *cluster) unreadable(err error) Finding {
	if apierrors.IsForbidden(err) {
		return failed(err).of("context", c.context)
	}
	return broken("cannot read the cluster (%v): check the context, and that it is up", err).of("context", c.context)
}

// connected returns why a member's objects may be out of date, or nil.
func (c *cluster) connected(ctx context.Context) error {
	switch err := status.Controller(ctx, c, c.member); {
	case err != nil:
		return err
	case meta.FindStatusCondition(c.member.Status.Conditions, v1alpha1.ConditionConnected) == nil:
		return errors.New("the controller has not heard from the leader yet")
	}
	return firstBad(c.member.Status.Conditions, v1alpha1.ConditionConnected)
}
