package gateway

import (
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/election"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=coordination.k8s.io,resources=leases,verbs=list;watch

// agents follows the Leases of the candidates' agents.
type agents struct {
	mu    sync.Mutex
	watch election.AgentMonitor
}

// verdicts is told of every beat, and passes those that change a verdict.
func (a *agents) verdicts() predicate.Predicate {
	observe := func(obj client.Object) bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.watch.Observe(obj.(*coordinationv1.Lease), time.Now())
	}
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return observe(e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool { return observe(e.ObjectNew) },
		DeleteFunc: func(e event.DeleteEvent) bool {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.watch.Forget(e.Object.GetName())
			return false
		},
	}
}

// annotate adds the word on each candidate's agent. Leases that were read live overrule a watch that is behind.
func (a *agents) annotate(candidates []election.Candidate, live []coordinationv1.Lease) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range candidates {
		candidates[i].Agent = a.watch.Confirmed(names.AgentLease(candidates[i].Spec.NodeName), live, time.Now())
	}
}
