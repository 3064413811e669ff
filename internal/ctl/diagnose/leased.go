package diagnose

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/problem"
)

// leases are a member's records of the Service, unless reading them gave err.
type leases struct {
	records []*v1alpha1.LeasedEndpoint
	names   string
	err     error
}

func (t *trace) readLeases(ctx context.Context, c *cluster) leases {
	all, err := status.ReadRecords(ctx, c, t.key.Namespace)
	return leases{records: all[t.key], names: all.Names(t.key), err: err}
}

func (m *member) hasServiceOrRecords() bool { return m.service != nil || len(m.leases.records) > 0 }

// leased is the hop "endpoints" where that is about records. It returns nil where it is about Pods, or all is well.
// ready counts the Service's ready endpoints, and servedPorts are the ports that its slices have.
func (t *trace) leased(m *member, ready int, servedPorts sets.Set[string]) *Finding {
	leased := endpoints.Leased(m.service)
	if err := m.leases.err; err != nil && leased && ready == 0 {
		return new(notVisible("it has no ready endpoint, and its leased records cannot be read: %v", err))
	}
	records := m.leases.records
	if p := problem.Join(endpoints.WhyUnused(m.service, records...)...); p != nil {
		return new(broken("%s: it has leased records (%s), but %s", p.Reason, m.leases.names, p.Message))
	}
	if !leased || ready == 0 && m.hasNoWeight() {
		return nil
	}
	switch {
	case ready == 0 && len(records) == 0:
		return new(broken("it takes its endpoints from the leased registry, and has no record: "+
			"see that `atollctl register NAME -n %s --service %s` runs on its hosts, and what that prints%s",
			t.key.Namespace, t.key.Name, orPods(m)))
	case ready == 0:
		return new(broken("its leased records (%s) are in no EndpointSlice yet: look again in a moment, "+
			"and then see the Events of `kubectl --context %s -n %s describe service %s`",
			m.leases.names, m.context, t.key.Namespace, t.key.Name))
	}
	for _, port := range m.service.Spec.Ports {
		if !servedPorts.Has(port.Name) && endpoints.OnlyLeased(m.service) {
			return new(broken("port %d has no endpoint: no leased record has a port named %q over %s, so register one",
				port.Port, port.Name, port.Protocol))
		}
	}
	return nil
}

// orPods returns more advice for a Service that takes Pods as well as records.
func orPods(m *member) string {
	if !metav1.HasAnnotation(m.service.ObjectMeta, v1alpha1.AnnotationPodSelector) {
		return ""
	}
	return fmt.Sprintf(", or that its %s matches a ready Pod", v1alpha1.AnnotationPodSelector)
}
