package status

import (
	"context"
	"fmt"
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
		if up, err := running(ctx, reader, client.ObjectKey{Namespace: s.Namespace, Name: names.ConsulElection}); err != nil {
			return err
		} else if !up {
			s.note(stored, "ConsulSyncDown", fmt.Sprintf("no replica of the Consul sync is active, so the catalog may be out of date: "+
				"see `kubectl -n %s get pods` or, if it is gone for good, run `atollctl undeploy consul-sync`", s.Namespace))
		}
	}
	var members v1alpha1.MemberClusterList
	var imports v1alpha1.ResourceImportList
	var services v1alpha1.ResourceExportList
	var leases coordinationv1.LeaseList
	own := client.InNamespace(s.Namespace)
	if err := listAll(
		lister(ctx, reader, &members, own),
		lister(ctx, reader, &leases, own, client.HasLabels{v1alpha1.LabelClusterID}),
		lister(ctx, reader, &imports, own, cached()),
		lister(ctx, reader, &services, own, ofKind(v1alpha1.KindService), cached()),
	); err != nil {
		return err
	}
	gateways := map[string]*v1alpha1.ClusterInfo{}
	for i := range imports.Items {
		if gateways[imports.Items[i].Name] = imports.Items[i].Spec.ClusterInfo; imports.Items[i].Spec.Kind == v1alpha1.KindService {
			s.Services.Imported++
		}
	}
	for i := range members.Items {
		member := &members.Items[i]
		s.addMember(Member{ClusterID: member.Name, State: member.Status.State, Drained: member.Spec.Drained}, gateways[names.ClusterInfoImport(member.Name)])
		s.noteBad(member, member.Status.Conditions)
	}
	for i := range leases.Items {
		lease := &leases.Items[i]
		if membership.LeaseHolder(lease) != "" && !slices.ContainsFunc(s.Members, func(m Member) bool { return m.ClusterID == lease.Name }) {
			s.note(lease, "NotAdmitted", fmt.Sprintf("%s has joined, but has no MemberCluster, so nothing new of it is imported: "+
				"run `atollctl create membertoken %[1]s --output-file FILE` to admit it, or `atollctl remove member %[1]s`", lease.Name))
		}
	}
	for i := range services.Items {
		if export := &services.Items[i]; !export.Spec.Withdrawn {
			s.Services.Exported++
			s.noteBad(export, export.Status.Conditions)
		}
	}
	for i := range imports.Items {
		for _, conflict := range imports.Items[i].Spec.Conflicts {
			s.note(&imports.Items[i], string(conflict.Reason), conflict.Message)
		}
	}
	return nil
}
