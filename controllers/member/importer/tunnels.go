package importer

import (
	"context"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
)

// tunnelDown names an index of the ClusterInfoImports, so that a Service's reconcile does not grow with the set.
const tunnelDown = "tunnelDown"

func tunnelKeys(peer client.Object) []string {
	return []string{strconv.FormatBool(peer.(*v1alpha1.ClusterInfoImport).TunnelDown())}
}

// cut returns the peers whose tunnel is down. A verdict on one that needs no tunnel any more does not count.
func (s *services) cut(ctx context.Context, set *v1alpha1.ClusterSet) (ids []string, err error) {
	var down v1alpha1.ClusterInfoImportList
	err = s.Local.List(ctx, &down, client.InNamespace(s.Namespace), client.MatchingFields{tunnelDown: "true"}, client.UnsafeDisableDeepCopy)
	for i := range down.Items {
		if set.TunnelsTo(&down.Items[i].Spec.ClusterInfo) {
			ids = append(ids, down.Items[i].Name)
		}
	}
	return ids, err
}

func tunnelChanged(before, after *v1alpha1.ClusterInfoImport) bool {
	return before.TunnelDown() != after.TunnelDown() || before.Spec.Network != after.Spec.Network
}

// ifCut returns every Service for a peer whose tunnel is down. An update maps its old version too.
func (s *services) ifCut(ctx context.Context, peer client.Object) []reconcile.Request {
	if peer.(*v1alpha1.ClusterInfoImport).TunnelDown() {
		return s.all(ctx, nil)
	}
	return nil
}
