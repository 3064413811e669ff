package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kballard/go-shellquote"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/backup"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
)

// Restore gives a leader what a backup has. It removes nothing, and replaces what differs only with overwrite.
func (a Admin) Restore(ctx context.Context, file backup.File, overwrite bool) error {
	if err := a.requireDeployed(ctx, manifests.Leader); err != nil {
		return err
	}
	differing, err := a.differingFrom(ctx, file)
	if err != nil {
		return err
	}
	if differing != nil && !overwrite {
		return fmt.Errorf("this leader differs from the backup of %.40s in %s, and may have the newer settings: "+
			"give --overwrite to replace them", file.TakenAt, problem.Few(differing, ", "))
	}
	if err := a.writeBackup(ctx, client.NewDryRunClient(a.Client), file); err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	if a.DryRun {
		a.sayf("would restore the set %s and %d MemberClusters", file.ClusterSet.Name, len(file.Members))
		return nil
	}
	if err := a.writeBackup(ctx, a.Client, file); err != nil {
		return err
	}
	if err := a.awaitLeading(ctx, file.ClusterSet.Name); err != nil {
		return err
	}
	a.sayf("Restored the set %s and %d MemberClusters, as of %.40s.", file.ClusterSet.Name, len(file.Members),
		file.TakenAt)
	return a.sayWhatIsLeft(ctx, file)
}

// differingFrom names the objects that exist, and are not as a backup has them.
func (a Admin) differingFrom(ctx context.Context, file backup.File) (differing []string, _ error) {
	set, err := a.existingSet(ctx, manifests.Leader, file.ClusterSet.Name, file.ClusterSet.Spec.ClusterID)
	if err != nil {
		return nil, err
	}
	if set != nil && !equality.Semantic.DeepEqual(set.Spec, file.ClusterSet.Spec) {
		differing = append(differing, "the ClusterSet")
	}
	for _, m := range file.Members {
		stored, err := kube.Get[v1alpha1.MemberCluster](ctx, a.Client, a.key(m.ClusterID))
		if err != nil {
			return nil, err
		}
		if stored == nil && set != nil { // It may have been removed since.
			differing = append(differing, "that it has no member "+m.ClusterID)
		}
		if stored != nil && (!equality.Semantic.DeepEqual(stored.Spec, m.Spec) ||
			!maps.Equal(stored.Labels, m.Labels)) {
			differing = append(differing, "the MemberCluster "+m.ClusterID)
		}
	}
	return differing, nil
}

// writeBackup writes the set last, so that the leader's controller never acts on a part of its members.
// It does not use apply: the next `create membertoken` would take away what that had set.
func (a Admin) writeBackup(ctx context.Context, c client.Client, file backup.File) error {
	members := writer[v1alpha1.MemberCluster](c, nil)
	for _, m := range file.Members {
		if _, err := members.Converge(ctx, a.key(m.ClusterID),
			func(stored *v1alpha1.MemberCluster) *v1alpha1.MemberCluster {
				stored = kube.OrNew(stored)
				stored.Labels, stored.Spec = m.Labels, m.Spec
				return stored
			}); err != nil {
			return err
		}
		if _, err := members.Status(ctx, a.key(m.ClusterID), func(stored *v1alpha1.MemberCluster) {
			if stored.Status.JoinedAt == nil && stored.Status.Grant.IsZero() { // What it holds now is newer.
				stored.Status.Grant = m.Grant
			}
		}); err != nil {
			return err
		}
	}
	_, err := writer[v1alpha1.ClusterSet](c, nil).Converge(ctx, a.key(file.ClusterSet.Name),
		func(stored *v1alpha1.ClusterSet) *v1alpha1.ClusterSet {
			stored = kube.OrNew(stored)
			stored.Spec = file.ClusterSet.Spec
			return stored
		})
	return err
}

// sayWhatIsLeft prints the commands for what a backup cannot have, since it takes a credential.
func (a Admin) sayWhatIsLeft(ctx context.Context, file backup.File) error {
	var here string
	if a.Namespace != manifests.Leader.Namespace() {
		here = " -n " + a.Namespace
	}
	for _, m := range file.Members {
		stored, err := kube.Get[v1alpha1.MemberCluster](ctx, a.Client, a.key(m.ClusterID))
		if err != nil {
			return err
		}
		wasIn := m.State != v1alpha1.MemberLeft && m.State != v1alpha1.MemberPending
		if wasIn && kube.OrNew(stored).Status.JoinedAt == nil {
			a.sayf("To bring %s back, run the first here and the second there, with no `leave` before it:\n"+
				"  atollctl create membertoken %[1]s --output-file %[1]s.join.yaml%s\n"+
				"  atollctl join -f %[1]s.join.yaml", m.ClusterID, here)
		}
	}
	if file.ConsulSync == nil {
		return nil
	}
	installed, err := a.installedContainer(ctx, manifests.ConsulSync)
	if installed == nil && err == nil {
		flags := slices.Concat([]string{"--image", file.ConsulSync.Image}, file.ConsulSync.Flags)
		a.sayf("For the Consul sync, make the Secret atoll-consul again if it had one, and run:\n"+
			"  atollctl deploy consul-sync %s%s", shellquote.Join(flags...), here)
	}
	return err
}
