//go:build slow

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// A step is one action or fault. do returns errImpossible, before it changes anything, if it cannot be taken now.
type step struct {
	weight int
	do     func(*run, context.Context) error
}

var errImpossible = errors.New("not possible now")

var actions = []step{
	{10, (*run).export},
	{4, (*run).unexport},
	{24, (*run).scale},
	{6, (*run).changePorts},
	{8, (*run).churnPods},
	{8, (*run).churnRecords},
	{4, (*run).failGateway},
	{4, (*run).drain},
	{5, (*run).prefer},
	{25, (*run).misbehave},
	{1, (*run).leave},
	{6, (*run).join},
}

// somewhere picks a Service in a member whose API server answers.
func (r *run) somewhere() (place, *sandbox.Cluster, bool) {
	p := place{pick(r, memberIDs), pick(r, serviceNames)}
	return p, r.Cluster(p.member), r.answers(r.Cluster(p.member))
}

func (r *run) export(ctx context.Context) error {
	p, c, ok := r.somewhere()
	if !ok || !r.model.offers[p].exportedAt.IsZero() {
		return errImpossible
	}
	return r.exportAt(ctx, p, c)
}

func (r *run) exportAt(ctx context.Context, p place, c *sandbox.Cluster) error {
	r.intend(func() { r.model.offers[p].exportedAt = time.Now() }, "export %v", p)
	export := &mcs.ServiceExport{}
	err := harness.In[mcs.ServiceExport](c, namespace, p.service).Create(ctx, export)
	r.model.offers[p].exportedAt = export.CreationTimestamp.Time
	return err
}

func (r *run) unexport(ctx context.Context) error {
	p, c, ok := r.somewhere()
	if !ok || r.model.offers[p].exportedAt.IsZero() || r.window.contested == p.service {
		return errImpossible
	}
	r.intend(func() { r.model.offers[p].exportedAt, r.model.offers[p].prefer = time.Time{}, "" }, "unexport %v", p)
	return harness.In[mcs.ServiceExport](c, namespace, p.service).Delete(ctx)
}

// scale makes, deletes or rewrites one slice. Pods that stay keep their addresses.
func (r *run) scale(ctx context.Context) error {
	p, c, ok := r.somewhere()
	if !ok {
		return errImpossible
	}
	return r.scaleAt(ctx, p, c)
}

func (r *run) scaleAt(ctx context.Context, p place, c *sandbox.Cluster) error {
	o := r.model.offers[p]
	name := p.service + pick(r, []string{"-a", "-b"})
	slice := harness.In[discoveryv1.EndpointSlice](c, namespace, name)
	addresses, exists := o.slices[name]
	if exists && r.random.IntN(4) == 0 {
		r.intend(func() { delete(o.slices, name) }, "delete the slice %s in %s", name, p.member)
		return slice.Delete(ctx)
	}
	addresses = slices.Clone(addresses[:min(len(addresses), r.random.IntN(4))])
	for range r.random.IntN(3) {
		r.pods++
		addresses = append(addresses, c.PodIP(r.pods))
	}
	r.intend(func() { o.slices[name] = addresses }, "scale %s in %s to %s", name, p.member, addresses)
	endpoints := endpointsAt(addresses)
	if exists {
		return slice.Edit(ctx, func(s *discoveryv1.EndpointSlice) { s.Endpoints = endpoints })
	}
	fresh := sandbox.Slice(namespace, p.service, name, endpoints)
	fresh.Ports = slicePorts(o.extraPort)
	return slice.Create(ctx, fresh)
}

func (r *run) changePorts(ctx context.Context) error {
	p, c, ok := r.somewhere()
	o := r.model.offers[p]
	extra := pick(r, []int32{0, 9000, 9001})
	if !ok || extra == o.extraPort {
		return errImpossible
	}
	r.intend(func() { o.extraPort = extra }, "give %v the extra port %d", p, extra)
	err := harness.In[corev1.Service](c, namespace, p.service).Edit(ctx, func(s *corev1.Service) {
		s.Spec.Ports = s.Spec.Ports[:1]
		if extra != 0 {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "extra", Port: extra})
		}
	})
	for name := range o.slices {
		if name == ofPods || name == ofRecords {
			continue
		}
		slice := harness.In[discoveryv1.EndpointSlice](c, namespace, name)
		err = errors.Join(err, slice.Edit(ctx, func(s *discoveryv1.EndpointSlice) { s.Ports = slicePorts(extra) }))
	}
	return err
}

func slicePorts(extra int32) []discoveryv1.EndpointPort {
	ports := []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}}
	if extra != 0 {
		ports = append(ports, discoveryv1.EndpointPort{Name: new("extra"), Port: &extra})
	}
	return ports
}

// failGateway repairs one Node and fails the other, so that the model knows which is the gateway.
func (r *run) failGateway(ctx context.Context) error {
	_, c, ok := r.somewhere()
	if !ok || r.pinnedGateways[c.Name] {
		return errImpossible
	}
	failing := r.readyNode[c.Name]
	repaired := 3 - failing // The Nodes are 1 and 2.
	r.intend(func() { r.readyNode[c.Name], r.window.failedOver[c.Name] = repaired, true },
		"fail the Node %s", c.Node(failing).Name)
	if err := harness.SetReady(ctx, c, c.Node(repaired).Name, corev1.ConditionTrue); err != nil {
		return err
	}
	return harness.SetReady(ctx, c, c.Node(failing).Name, corev1.ConditionFalse)
}

// prefer puts one cluster before all others, or takes the preference away.
func (r *run) prefer(ctx context.Context) error {
	p, c, ok := r.somewhere()
	first := pick(r, append([]string{"", "local"}, memberIDs...))
	if !ok || r.model.offers[p].exportedAt.IsZero() {
		return errImpossible
	}
	r.intend(func() { r.model.offers[p].prefer = first }, "let %v prefer %q", p, first)
	return harness.In[mcs.ServiceExport](c, namespace, p.service).Edit(ctx, func(e *mcs.ServiceExport) {
		e.Annotations = nil
		if first != "" {
			e.Annotations = map[string]string{"atoll.dev/prefer": first + ",*"}
		}
	})
}

// drain drains or undrains a member. Half of the drains are left out, so that most members are undrained.
func (r *run) drain(ctx context.Context) error {
	id := pick(r, memberIDs)
	if !r.answers(r.Leader) || !r.model.joined[id] || r.forgotten[id] {
		return errImpossible
	}
	drained := !r.model.drained[id]
	if drained && r.random.IntN(2) == 0 {
		return errImpossible
	}
	r.intend(func() { r.model.drained[id] = drained }, "set drained of %s to %t", id, drained)
	return r.applyDrained(ctx, id)
}

func (r *run) applyDrained(ctx context.Context, id string) error {
	if r.model.drained[id] {
		return r.Leader.Admin().Drain(ctx, id)
	}
	return r.Leader.Admin().Undrain(ctx, id)
}

func (r *run) leave(ctx context.Context) error {
	_, c, ok := r.somewhere()
	if !ok || !r.model.joined[c.Name] || r.faulty != nil {
		return errImpossible
	}
	r.intend(func() { r.model.joined[c.Name] = false }, "%s leaves", c.Name)
	administrator := c.Admin()
	administrator.Wait = 0
	return administrator.Leave(ctx)
}

// join is also how a member comes back to a leader that has forgotten it.
func (r *run) join(ctx context.Context) error {
	_, c, ok := r.somewhere()
	healthy := !slices.ContainsFunc(r.faults, func(f fault) bool { return f.cluster == c })
	admitted := r.model.joined[c.Name] && !r.forgotten[c.Name]
	if !ok || !healthy || !r.answers(r.Leader) || admitted {
		return errImpossible
	}
	return r.joinNow(ctx, c)
}

func (r *run) joinNow(ctx context.Context, c *sandbox.Cluster) error {
	r.intend(func() {
		r.model.joined[c.Name] = true
		r.forgotten[c.Name] = false
		r.backup.joined[c.Name] = false
	}, "%s joins", c.Name)
	// A leader that has just started, or has just seen the account deleted, may deny access for a moment.
	return within(ctx, func(ctx context.Context) error {
		if err := r.Join(ctx, c); err != nil {
			return err
		}
		return r.applyDrained(ctx, c.Name)
	})
}

// installServices gives every member each Service, and exports some.
func (r *run) installServices(ctx context.Context) error {
	for _, id := range memberIDs {
		if err := r.setUpMember(ctx, r.Cluster(id)); err != nil {
			return fmt.Errorf("cannot set up %s: %w", id, err)
		}
	}
	for i, id := range memberIDs {
		for _, service := range serviceNames[i:] {
			p := place{id, service}
			for range 2 {
				if err := r.scaleAt(ctx, p, r.Cluster(id)); err != nil {
					return err
				}
			}
			if err := r.exportAt(ctx, p, r.Cluster(id)); err != nil {
				return err
			}
		}
	}
	return nil
}

// setUpMember leaves a member with one ready Node, and with each Service.
func (r *run) setUpMember(ctx context.Context, c *sandbox.Cluster) error {
	r.model.joined[c.Name] = true
	r.readyNode[c.Name] = 1
	if err := harness.SetReady(ctx, c, c.Node(2).Name, corev1.ConditionFalse); err != nil {
		return err
	}
	if err := harness.In[corev1.Namespace](c, "", namespace).Create(ctx, &corev1.Namespace{}); err != nil {
		return err
	}
	for _, service := range serviceNames {
		r.model.offers[place{c.Name, service}] = &offer{slices: map[string][]string{}}
		source := sandbox.Service(namespace, service)
		source.Annotations = sourceAnnotations(service)
		if err := c.Client.Create(ctx, source); err != nil {
			return err
		}
	}
	return r.keepHost(ctx, c)
}

// deleteOne deletes one object of a list, if it has any.
func (r *run) deleteOne(
	ctx context.Context, c *sandbox.Cluster, list client.ObjectList, opts ...client.ListOption,
) error {
	nth := r.random.IntN(1000)
	if err := c.Client.List(ctx, list, opts...); err != nil {
		return err
	}
	items, err := meta.ExtractList(list)
	if len(items) == 0 {
		return err
	}
	obj := items[nth%len(items)].(client.Object)
	r.journal[len(r.journal)-1] += fmt.Sprintf(" (%s)", obj.GetName())
	return client.IgnoreNotFound(c.Client.Delete(ctx, obj))
}
