package exporter

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/serviceimport"
)

// publication is what one reconcile knows of one Service.
type publication struct {
	link.State
	service types.NamespacedName
	origin  origin.Origin
	// agreement is what this member has imported of the Service, or nil.
	agreement *serviceimport.Agreement
	inputs    shardInputs
	// local has the Nodes, and the Leases of their agents.
	local client.Reader
	// requeue gathers when the reconcile must run again.
	requeue *enqueue.Soonest
}

func (e *exporter) gather(ctx context.Context, state link.State, service types.NamespacedName) (publication, error) {
	set, err := withAllowedNamespaces(ctx, state)
	if err != nil {
		return publication{}, err
	}
	source, err := e.origins.Find(ctx, set, service)
	if err != nil {
		return publication{}, err
	}
	imported, err := kube.Peek[mcs.ServiceImport](ctx, e.Local, service)
	return publication{
		State:     state,
		service:   service,
		origin:    source,
		agreement: serviceimport.RecordedAgreement(kube.OrNew(imported).Annotations),
		inputs:    e.inputsOf(state),
		local:     e.Local,
		requeue:   &enqueue.Soonest{},
	}, err
}

// withAllowedNamespaces returns the member's ClusterSet, with the Namespaces that the leader allows at this moment.
// The status lags behind that, and what was uploaded meanwhile could not be made unread.
func withAllowedNamespaces(ctx context.Context, state link.State) (*v1alpha1.ClusterSet, error) {
	if state.Leader == nil {
		return state.Set, nil
	}
	self, err := kube.Peek[v1alpha1.MemberCluster](ctx, state.Leader, state.Leader.Key(state.Set.Spec.ClusterID))
	if self == nil {
		return state.Set, state.Leader.UnlessEnded(err)
	}
	set := *state.Set
	set.Status.ExportNamespaces = membership.WithKeptLimits(&set.Status, self).Namespaces
	return &set, nil
}
