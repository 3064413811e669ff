package status

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Loss is what one Service would lose with a member.
type Loss struct {
	Service types.NamespacedName
	// Lost and Left count ready endpoints: the member's, and those of the other exporters.
	Lost, Left int
	// Stranded are the callers that the member admits, and none of the exporters that are left.
	Stranded []string
}

// LossesAtLeader returns a Loss for each Service of which a member has ready endpoints.
func LossesAtLeader(ctx context.Context, leader client.Client, namespace, clusterID string) ([]Loss, error) {
	t := tally{}
	if err := t.ofLeader(ctx, client.NewNamespacedClient(leader, namespace), metav1.NamespaceAll); err != nil {
		return nil, err
	}
	set := &v1alpha1.ClusterSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	exports, err := AccessAtLeader(ctx, leader, set, metav1.NamespaceAll)
	return Losses(t.sorted(), exports, clusterID), err
}

// Losses is LossesAtLeader for some Services. Without exports, no caller counts as stranded.
func Losses(services []*Service, exports []Access, clusterID string) (losses []Loss) {
	type exportKey struct {
		service  types.NamespacedName
		exporter string
	}
	admitted := map[exportKey][]string{}
	for _, a := range exports {
		admitted[exportKey{types.NamespacedName{Namespace: a.Namespace, Name: a.Name}, a.Exporter}] = a.Admitted
	}
	for _, s := range services {
		loss := Loss{Service: types.NamespacedName{Namespace: s.Namespace, Name: s.Name}}
		var served []string
		for _, from := range s.Clusters {
			switch {
			case from.ClusterID == clusterID:
				loss.Lost = from.Ready
			case from.Ready > 0 && !from.isUnreachable():
				loss.Left += from.Ready
				served = append(append(served, from.ClusterID), admitted[exportKey{loss.Service, from.ClusterID}]...)
			}
		}
		for _, caller := range admitted[exportKey{loss.Service, clusterID}] {
			if !slices.Contains(served, caller) && caller != v1alpha1.ConsulCaller {
				loss.Stranded = append(loss.Stranded, caller)
			}
		}
		if loss.Lost > 0 {
			losses = append(losses, loss)
		}
	}
	return losses
}

func (e *Endpoints) isUnreachable() bool {
	return slices.ContainsFunc(e.LeftOut, func(l routing.LeftOut) bool { return l.Reason == routing.Unreachable })
}
