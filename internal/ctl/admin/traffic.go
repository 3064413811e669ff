package admin

import (
	"context"
	"fmt"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/serviceimport"
)

// Drain takes ClusterSet IP traffic off a member, throughout the set.
func (a Admin) Drain(ctx context.Context, clusterID string) error {
	return a.setDrained(ctx, clusterID, true, "%s is marked as drained, and gets traffic only as a last resort.")
}

// Undrain undoes Drain.
func (a Admin) Undrain(ctx context.Context, clusterID string) error {
	return a.setDrained(ctx, clusterID, false, "%s is not drained.")
}

func (a Admin) setDrained(ctx context.Context, clusterID string, drained bool, done string) error {
	if _, err := a.leaderSet(ctx); err != nil {
		return err
	}
	member, err := edit(ctx, a, clusterID,
		func(m *v1alpha1.MemberCluster) { m.Spec.Drained = drained },
		func(m *v1alpha1.MemberCluster) client.Object {
			return &v1alpha1.MemberCluster{ObjectMeta: a.meta(m.Name), Spec: m.Spec}
		})
	if err != nil {
		return err
	}
	if member == nil {
		return fmt.Errorf("the set has no member %q: `atollctl get members` lists those that it has", clusterID)
	}
	if err := a.awaitMembers(ctx, a.Client, a.Namespace, func(_ string, f membership.Followed) string {
		if slices.Contains(f.Drained, clusterID) != drained {
			return "has not acted"
		}
		return ""
	}); err != nil {
		return err
	}
	a.donef(done, clusterID)
	return nil
}

// Exclude withholds all of a cluster's endpoints in this member. It does not need the leader.
func (a Admin) Exclude(ctx context.Context, clusterID string) error {
	return a.setExcluded(ctx, clusterID, true, "%s is excluded: this cluster sends it no traffic.")
}

// Include undoes Exclude.
func (a Admin) Include(ctx context.Context, clusterID string) error {
	return a.setExcluded(ctx, clusterID, false, "%s is not excluded.")
}

func (a Admin) setExcluded(ctx context.Context, clusterID string, excluded bool, done string) error {
	set, err := clusterset.Member(ctx, a.Client, a.Namespace)
	if err != nil {
		return err
	}
	if set == nil {
		return fmt.Errorf("this cluster is no member of a set in Namespace %s: use a member's --context and -n",
			a.Namespace)
	}
	peer := membership.FindPeer(&set.Status, clusterID)
	if peer == nil && clusterID != set.Spec.ClusterID && !slices.Contains(set.Spec.ExcludedClusters, clusterID) {
		return fmt.Errorf("this member knows no cluster %q: `atollctl status` lists its peers", clusterID)
	}
	if _, err := edit(ctx, a, set.Name,
		func(s *v1alpha1.ClusterSet) {
			if !excluded {
				s.Spec.ExcludedClusters = slices.DeleteFunc(s.Spec.ExcludedClusters,
					func(id string) bool { return id == clusterID })
			} else if !slices.Contains(s.Spec.ExcludedClusters, clusterID) {
				s.Spec.ExcludedClusters = append(s.Spec.ExcludedClusters, clusterID)
			}
		},
		func(s *v1alpha1.ClusterSet) client.Object {
			return &v1alpha1.ClusterSet{ObjectMeta: a.meta(s.Name), Spec: s.Spec}
		},
	); err != nil {
		return err
	}
	// The slices of an Unreachable peer stay withheld.
	if excluded || kube.OrNew(peer).State != v1alpha1.MemberUnreachable {
		if err := a.awaitSlices(ctx, clusterID, excluded); err != nil {
			return err
		}
	}
	a.donef(done, clusterID)
	return nil
}

// awaitSlices waits until all slices that were imported from a cluster are withheld, or until none is.
func (a Admin) awaitSlices(ctx context.Context, clusterID string, withheld bool) error {
	return a.await(ctx, "the EndpointSlices to follow", func(ctx context.Context) (string, error) {
		var imported discoveryv1.EndpointSliceList
		err := a.Client.List(ctx, &imported, client.MatchingLabels{
			discoveryv1.LabelManagedBy: v1alpha1.ImportedSliceManager,
			mcs.LabelSourceCluster:     clusterID,
		})
		if slices.ContainsFunc(imported.Items, func(s discoveryv1.EndpointSlice) bool {
			meta := serviceimport.MetaOf(&s)
			return meta.Named == withheld || withheld && meta.AttachedTo != ""
		}) {
			return a.pendingController(manifests.Member), err
		}
		return "", err
	})
}
