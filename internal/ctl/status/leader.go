package status

import (
	"cmp"
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
)

func (s *Set) gatherLeader(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) error {
	if meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionConsulSynced) != nil {
		switch up, err := isRenewed(ctx, reader, s.Namespace, names.ConsulElection); {
		case err != nil:
			return err
		case !up:
			s.addProblem(stored, "ConsulSyncDown",
				"no replica of the Consul sync is active, so the catalog may be out of date: "+
					"see `kubectl -n %s get pods` or, if it is gone for good, run `atollctl undeploy consul-sync`",
				s.Namespace)
		}
	}

	var (
		members v1alpha1.MemberClusterList
		leases  coordinationv1.LeaseList
		imports v1alpha1.ResourceImportList
		exports v1alpha1.ResourceExportList
		shards  v1alpha1.ResourceExportList
	)
	own := client.InNamespace(s.Namespace)
	if err := (lists{
		&members: {own},
		&leases:  {own, client.HasLabels{v1alpha1.LabelClusterID}},
		&imports: {own, fromWatchCache()},
		&exports: {own, ofKind(v1alpha1.KindService), fromWatchCache()},
		&shards:  {own, ofKind(v1alpha1.KindEndpoints), fromWatchCache()},
	}).read(ctx, reader); err != nil {
		return err
	}
	s.addLeaderMembers(members.Items, leases.Items, imports.Items)
	s.addRemovedMembers(members.Items, leases.Items)
	s.addLeaderServices(exports.Items, imports.Items)
	for _, shard := range shards.Items {
		if refusal := shard.Refusal(); refusal != nil {
			s.addProblem(&shard, refusal.Reason, "%s", refusal.Message)
		}
	}
	return nil
}

// addLeaderMembers adds a row for each MemberCluster, and a problem for each cluster that heartbeats without one.
func (s *Set) addLeaderMembers(
	members []v1alpha1.MemberCluster, leases []coordinationv1.Lease, imports []v1alpha1.ResourceImport,
) {
	infos := map[string]*v1alpha1.ClusterInfo{}
	for _, imported := range imports {
		infos[imported.Name] = imported.Info()
	}
	for _, member := range members {
		s.addBadConditions(&member, member.Status.Conditions) // They may say why it is Unreachable.
		granted := &v1alpha1.ClusterInfo{PodCIDRs: member.Status.Grant.PodCIDRs}
		s.addMember(
			Member{ClusterID: member.Name, State: member.Status.State, Drained: member.Spec.Drained},
			cmp.Or(infos[names.ClusterInfoImport(member.Name)], granted),
		)
	}
	for _, lease := range leases {
		admitted := slices.ContainsFunc(s.Members, func(m Member) bool { return m.ClusterID == lease.Name })
		if membership.LeaseHolder(&lease) != "" && !admitted {
			s.addProblem(&lease, "NotAdmitted",
				"%s has joined, but has no MemberCluster, so nothing new of it is imported: "+
					"run `atollctl create membertoken %[1]s --output-file FILE` to admit it, "+
					"or `atollctl remove member %[1]s`",
				lease.Name)
		}
	}
}

// addLeaderServices counts the exports and imports of Services, and adds their problems and conflicts.
func (s *Set) addLeaderServices(exports []v1alpha1.ResourceExport, imports []v1alpha1.ResourceImport) {
	for _, export := range exports {
		if !export.Spec.Withdrawn {
			s.Services.Exported++
			s.addBadConditions(&export, export.Status.Conditions)
		}
	}
	for _, imported := range imports {
		if imported.Spec.Kind == v1alpha1.KindService {
			s.Services.Imported++
		}
		for _, conflict := range imported.Spec.Conflicts {
			s.addProblem(&imported, string(conflict.Reason), "%s", conflict.Message)
		}
	}
}
