package importer

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// cut returns the peers that no packet can reach.
func (s *services) cut(ctx context.Context, set *v1alpha1.ClusterSet) ([]string, error) {
	var peers v1alpha1.ClusterInfoImportList
	gateway, err := kube.Peek[v1alpha1.ClusterGateway](ctx, s.Local, client.ObjectKey{Namespace: s.Namespace, Name: v1alpha1.ActiveGatewayName})
	err = errors.Join(err, s.Local.List(ctx, &peers, client.InNamespace(s.Namespace), client.UnsafeDisableDeepCopy))
	return append(routing.Cut(set, peers.Items), routing.Stranded(set, gateway, peers.Items)...), err
}

// afterStart leaves out the first list: every Service is reconciled then anyway, and once is enough.
var afterStart = predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}

func tunnelChanged(before, after *v1alpha1.ClusterInfoImport) bool {
	return before.TunnelDown() != after.TunnelDown() || before.Spec.Network != after.Spec.Network
}

func agentChanged(before, after *v1alpha1.ClusterGateway) bool {
	return (before.Spec.PublicKey == "") != (after.Spec.PublicKey == "")
}
