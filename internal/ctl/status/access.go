package status

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// Access is who can call one member's endpoints of one Service. That member itself always can.
type Access struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Exporter  string `json:"exporter"`
	// Admitted and Refused are the other members. Admitted also has the Consul sync, if a Rule lists that.
	Admitted []string `json:"admitted"`
	Refused  []string `json:"refused"`
	// Rule is empty if all may call.
	Rule string `json:"rule,omitempty"`
	// Problems are the reasons of the ServiceExport's conditions about its Rule, and KeptLabels
	// while a selector goes by labels from before a rebuild. The leader knows none of them.
	Problems []string `json:"problems,omitempty"`
}

// AccessIn lists the exports in one Namespace, or in all for "". A cluster that leads a set shows those of all members.
func AccessIn(ctx context.Context, reader client.Reader, namespace string) (all []Access, err error) {
	sets, err := clusterset.List(ctx, reader, metav1.NamespaceAll)
	switch i := slices.IndexFunc(sets, func(set v1alpha1.ClusterSet) bool { return !set.IsMember() }); {
	case err != nil:
		return nil, err
	case len(sets) == 0:
		return nil, errors.New("this cluster is in no set: check --context, or run `atollctl join`")
	case i >= 0:
		all, err = AccessAtLeader(ctx, reader, &sets[i], namespace)
	default:
		all, err = accessAtMember(ctx, reader, &sets[0], namespace)
	}
	slices.SortFunc(all, func(a, b Access) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Exporter, b.Exporter))
	})
	return all, err
}

func accessAtMember(
	ctx context.Context, reader client.Reader, set *v1alpha1.ClusterSet, namespace string,
) ([]Access, error) {
	var exports mcs.ServiceExportList
	err := reader.List(ctx, &exports, client.InNamespace(namespace))
	all := []Access{}
	for _, export := range exports.Items {
		if !meta.IsStatusConditionFalse(export.Status.Conditions, string(mcs.ServiceExportConditionValid)) {
			all = append(all, AccessOf(set, &export))
		}
	}
	return all, err
}

// AccessOf returns what the member of set enforces for one of its ServiceExports.
func AccessOf(set *v1alpha1.ClusterSet, export *mcs.ServiceExport) Access {
	rule, _ := access.Of(export) // Its condition tells of a mistake.
	a := newAccess(export.Namespace, export.Name, set.Spec.ClusterID, rule.Callers(set))
	for _, peer := range set.Status.Peers {
		if peer.State != v1alpha1.MemberLeft {
			a.add(peer.ClusterID, rule.Admits(set, peer.ClusterID))
		}
	}
	if a.Rule != "" && rule.Admits(set, v1alpha1.ConsulCaller) {
		a.add(v1alpha1.ConsulCaller, true)
	}
	keepsLabels := func(peer v1alpha1.Peer) bool { return len(peer.KeptLabels) > 0 }
	if a.Rule != "" && rule.Selector != nil && slices.ContainsFunc(set.Status.Peers, keepsLabels) {
		a.Problems = append(a.Problems, "KeptLabels")
	}
	for _, c := range export.Status.Conditions {
		if c.Type == v1alpha1.ConditionAccessValid || c.Type == v1alpha1.ConditionAccessEnforced {
			a.Problems = append(a.Problems, c.Reason)
		}
	}
	return a
}

// AccessAtLeader returns what the members have published, in no order.
func AccessAtLeader(
	ctx context.Context, reader client.Reader, leader *v1alpha1.ClusterSet, namespace string,
) ([]Access, error) {
	var exports v1alpha1.ResourceExportList
	var members v1alpha1.MemberClusterList
	here := client.InNamespace(leader.Namespace)
	err := lists{&exports: {here, ofKind(v1alpha1.KindService)}, &members: {here}}.read(ctx, reader)
	all := []Access{}
	for _, export := range exports.Items {
		spec := export.Spec
		offered := spec.Service != nil && !spec.Withdrawn && export.Refusal() == nil
		if !offered || namespace != metav1.NamespaceAll && namespace != spec.Namespace {
			continue
		}
		a := newAccess(spec.Namespace, spec.Name, spec.ClusterID, spec.Service.Callers)
		for _, member := range members.Items {
			if member.Name != spec.ClusterID && member.Status.State != v1alpha1.MemberLeft {
				a.add(member.Name, export.Admits(member.Name))
			}
		}
		if a.Rule != "" && spec.Service.ConsulSync != v1alpha1.ConsulSyncOff {
			a.add(v1alpha1.ConsulCaller, true)
		}
		all = append(all, a)
	}
	return all, err
}

func newAccess(namespace, name, exporter string, callers *v1alpha1.Callers) Access {
	return Access{
		Namespace: namespace, Name: name, Exporter: exporter,
		Admitted: []string{}, Refused: []string{}, Rule: kube.OrNew(callers).Rule,
	}
}

func (a *Access) add(caller string, admitted bool) {
	if admitted {
		a.Admitted = append(a.Admitted, caller)
	} else {
		a.Refused = append(a.Refused, caller)
	}
}
