package gateway

import (
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=coordination.k8s.io,resources=leases,verbs=list;watch

// agentLeases feeds the watch of the agents' Leases to an election.AgentMonitor, and guards it for concurrent use.
type agentLeases struct {
	mu      sync.Mutex
	monitor *election.AgentMonitor
}

// stateChanges shows every event to the monitor, and passes only those that change what is known of an agent.
func (a *agentLeases) stateChanges() predicate.Predicate {
	lostGateway := func(lease client.Object) string { return lease.GetAnnotations()[v1alpha1.AnnotationLostGateway] }
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool {
			a.observe(e.Object)
			return true
		},
		UpdateFunc: func(e event.UpdateEvent) bool {
			return a.observe(e.ObjectNew) || lostGateway(e.ObjectOld) != lostGateway(e.ObjectNew)
		},
		DeleteFunc: func(e event.DeleteEvent) bool {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.monitor.ObserveDeletion(e.Object.GetName())
			return true
		},
	}
}

func (a *agentLeases) observe(lease client.Object) (changed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !election.OfCandidates.Matches(labels.Set(lease.GetLabels())) {
		a.monitor.ObserveDeletion(lease.GetName()) // It may have been a candidate's.
		return false
	}
	return a.monitor.Observe(lease.(*coordinationv1.Lease), time.Now())
}

// setStates fills in the Agent of each candidate. Leases that were read live overrule a watch that is behind.
func (a *agentLeases) setStates(candidates []election.Candidate, live []coordinationv1.Lease) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, c := range candidates {
		candidates[i].Agent = a.monitor.LatestState(names.AgentLease(c.Spec.NodeName), live, time.Now())
	}
}
