//go:build slow

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// A cluster has at most one policy of each name, so lifting by name also ends one that a backup has brought back.
const noCreates, noUpdates = "no-creates", "no-updates"

// refuseCreates has the leader refuse a member's new shards, or an importer all new slices, for the rest of the round.
// It then lets an endpoint die beside a new slice. That is oracle 2 at its sharpest: the dead must not wait.
// It begins a round, so no other fault can excuse a delay.
func (r *run) refuseCreates(ctx context.Context) error {
	p, c, _ := r.somewhere()
	refusal := harness.Refusal{
		Cluster: r.Leader, Name: noCreates, Resource: "resourceexports", Operation: admissionv1.Create,
		When: fmt.Sprintf("request.name.startsWith('%s.endpoints.')", p.member),
	}
	if r.random.IntN(2) == 0 {
		refusal.Cluster, refusal.Resource = r.Cluster(pick(r, memberIDs)), "endpointslices"
		refusal.When = "'atoll.dev/service' in object.metadata.labels"
	}
	o, old, fresh := r.model.offers[p], p.service+"-a", fmt.Sprint(p.service, "-", r.pods)
	if !slices.Contains(r.model.exporters(p.service), p.member) || len(o.slices[old]) == 0 {
		return nil
	}

	r.notef("%s refuses to create %s", refusal.Cluster.Name, refusal.Resource)
	if err := refusal.Impose(ctx); err != nil {
		return err
	}
	r.pods++
	before := r.countsOf(p)
	dead, staying := o.slices[old][0], o.slices[old][1:]
	r.intend(func() { o.slices[fresh], o.slices[old] = []string{c.PodIP(r.pods)}, staying },
		"add the slice %s in %s, as %s dies", fresh, p.member, dead)
	slice := sandbox.Slice(namespace, p.service, fresh, endpointsAt(o.slices[fresh]))
	slice.Ports = slicePorts(o.extraPort)
	if err := errors.Join(
		c.Client.Create(ctx, slice),
		harness.In[discoveryv1.EndpointSlice](c, namespace, old).Edit(ctx, func(s *discoveryv1.EndpointSlice) {
			s.Endpoints = endpointsAt(staying)
		}),
	); err != nil {
		return err
	}
	return within(ctx, func(context.Context) error { return errors.Join(r.lingers(dead), r.stillCounted(p, before)) })
}

// countsOf returns, by importer and slice, how many endpoints of an offer are counted behind the proxies.
func (r *run) countsOf(p place) map[string]map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := map[string]map[string]int{}
	for id, m := range r.mirrors {
		counts[id] = map[string]int{}
		for _, slice := range m.slices {
			behind, _ := counted(slice)
			if slice.Labels[v1alpha1.LabelService] == p.service && slices.Contains(behind, endpointOf(p.member)) {
				counts[id][slice.Name] = len(behind)
			}
		}
	}
	return counts
}

// stillCounted fails while an importer that counted an offer's endpoints has no slice with fewer than before.
func (r *run) stillCounted(p place, before map[string]map[string]int) error {
	for id, counts := range r.countsOf(p) {
		fell := false
		for name, count := range before[id] {
			fell = fell || counts[name] < count
		}
		if len(before[id]) > 0 && !fell {
			return fmt.Errorf("oracle 2: %s still counts a dead endpoint of %v while a create is refused", id, p)
		}
	}
	return nil
}

func (r *run) lingers(address string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, m := range r.mirrors {
		for _, slice := range m.slices {
			// The sandbox's sample Service has some of the same addresses.
			if slice.Namespace == namespace && slices.Contains(harness.ReadyAddresses(slice), address) {
				return fmt.Errorf("oracle 2: the dead endpoint %s lingers in %s while a create is refused", address, id)
			}
		}
	}
	return nil
}

// refuseUpdates has the leader refuse every change to one member's shards, for the rest of the round.
func (r *run) refuseUpdates(ctx context.Context) error {
	id := pick(r, memberIDs)
	if !r.answers(r.Leader) || r.spared[id] || r.cannotUpdate != "" {
		return errImpossible
	}
	r.intend(func() { r.cannotUpdate, r.window.maybeSilent[id] = id, true }, "the leader refuses the updates of %s", id)
	refusal := harness.Refusal{
		Cluster: r.Leader, Name: noUpdates, Resource: "resourceexports", Operation: admissionv1.Update,
		When: fmt.Sprintf("request.name.startsWith('%s.endpoints.')", id),
	}
	if err := refusal.Lift(ctx); err != nil {
		return err
	}
	return refusal.Impose(ctx)
}

func (r *run) liftRefusals(ctx context.Context) error {
	r.cannotUpdate = ""
	err := harness.Refusal{Cluster: r.Leader, Name: noUpdates}.Lift(ctx)
	for _, c := range r.Clusters {
		err = errors.Join(err, harness.Refusal{Cluster: c, Name: noCreates}.Lift(ctx))
	}
	return err
}

func endpointsAt(addresses []string) (endpoints []discoveryv1.Endpoint) {
	for _, address := range addresses {
		endpoints = append(endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
	}
	return endpoints
}
