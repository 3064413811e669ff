//go:build slow

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// bound is how long after the last fault the clusters may differ from the model. Most of
// it is for client-go, which backs off to a minute when an API server restarts again and again.
const bound = 90 * time.Second

// within polls until check passes, and otherwise returns its last complaint.
func within(ctx context.Context, check func(context.Context) error) (complaint error) {
	passes := func(polling context.Context) (bool, error) {
		err := check(polling)
		if polling.Err() != nil {
			return false, nil // It was cut short, so the complaint before it says more.
		}
		complaint = err
		return complaint == nil, nil
	}
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, bound, true, passes) == nil {
		return nil
	}
	return errors.Join(complaint, context.Cause(ctx), errors.New("that lasted too long"))
}

// converge is oracles 2 and 4. It then opens the next window.
func (r *run) converge(ctx context.Context, quiet time.Duration) error {
	if err := within(ctx, r.settled); err != nil {
		return err
	}
	r.mu.Lock()
	if r.window != nil && len(r.window.starved) > 0 {
		r.starvedRounds++
	}
	r.window = newWindow(r.model)
	for _, m := range r.mirrors {
		m.ips, m.proxyPorts = map[string][]string{}, map[string]int32{}
		for key, imported := range m.imports {
			m.ips[key.Name], m.proxyPorts[key.Name] = imported.Spec.IPs, proxyPortOf(imported, mainPort)
		}
	}
	r.mu.Unlock()
	return r.silent(ctx, quiet)
}

// settled fails unless everything equals the model, and still does after a second without writes.
func (r *run) settled(ctx context.Context) error {
	err := errors.Join(r.readOrder(ctx), r.leaderDiffers(ctx), r.membersDiffer(ctx), r.consulDiffers(ctx))
	if err == nil {
		err = r.linksDiffer(ctx)
	}
	if err != nil {
		return fmt.Errorf("oracle 2: %w", err)
	}
	if err := r.silent(ctx, time.Second); err != nil {
		return err
	}
	return errors.Join(r.membersDiffer(ctx), r.consulDiffers(ctx))
}

// silent fails if anything but upkeep is written for a time.
func (r *run) silent(ctx context.Context, d time.Duration) error {
	count := r.Writes()
	before, beforeErr := r.consulIndex(ctx)
	pause(ctx, d)
	writes, err := count()
	after, afterErr := r.consulIndex(ctx)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	if after != before {
		writes = append(writes, "Consul's catalog")
	}
	writes = slices.DeleteFunc(writes, func(write string) bool {
		return strings.HasPrefix(write, "leader delete resourceexports ") || isHostsUpkeep(write)
	})
	if len(writes) > 0 {
		return fmt.Errorf("oracle 4: written with nothing to do: %q", writes)
	}
	return err
}

// awaitConfirmations waits until every member has confirmed its exports three times more.
// Each is then connected, and has been heard by the others.
func (r *run) awaitConfirmations(ctx context.Context) error {
	rises, last := map[string]int{}, map[string]int{}
	return within(ctx, func(ctx context.Context) (err error) {
		for _, id := range memberIDs {
			lease, _ := harness.Own[coordinationv1.Lease](r.Leader, id).Get(ctx) // Without one it has not confirmed.
			if lease != nil {
				count, _ := strconv.Atoi(lease.Annotations[v1alpha1.AnnotationVouch])
				if before, ok := last[id]; ok && count > before {
					rises[id] += count - before
				}
				last[id] = count
			}
			if r.model.joined[id] && rises[id] < 3 {
				err = errors.Join(err, fmt.Errorf("oracle 2: %s does not confirm its exports", id))
			}
		}
		return err
	})
}

// readOrder gives the model the order of each Service's exporters. That depends on whose export reached the leader
// first, which no model can know. But those that were there all along must have kept their order.
func (r *run) readOrder(ctx context.Context) (changed error) {
	var imports v1alpha1.ResourceImportList
	if err := r.Leader.Client.List(ctx, &imports); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, imported := range imports.Items {
		service := imported.Spec.Name
		r.model.order[service] = nil
		for _, c := range imported.Spec.Clusters {
			r.model.order[service] = append(r.model.order[service], c.ClusterID)
		}
		if r.window == nil {
			continue
		}
		was := r.window.keepingOrder(service, r.window.order[service])
		is := r.window.keepingOrder(service, r.model.order[service])
		if !slices.Equal(was, is) {
			changed = errors.Join(changed, fmt.Errorf("the exporters of %s were %s, and are %s", service, was, is))
		}
	}
	return changed
}

func (r *run) leaderDiffers(ctx context.Context) error {
	var members v1alpha1.MemberClusterList
	var exports v1alpha1.ResourceExportList
	var imports v1alpha1.ResourceImportList
	for _, list := range []client.ObjectList{&members, &exports, &imports} {
		if err := r.Leader.Client.List(ctx, list); err != nil {
			return err
		}
	}
	var got, want []string
	for _, m := range members.Items {
		got = append(got, fmt.Sprint(m.Name, " ", m.Status.State))
	}
	for _, e := range exports.Items {
		if !e.Spec.Withdrawn {
			got = append(got, fmt.Sprint(e.Spec.ClusterID, " exports ", e.Spec.Kind, " ", e.Spec.Name))
		}
	}
	for _, i := range imports.Items {
		for _, c := range i.Spec.Clusters {
			got = append(got, fmt.Sprint(c.ClusterID, " is in ", i.Spec.Kind, " ", i.Spec.Name))
		}
	}
	for _, id := range memberIDs {
		if r.model.joined[id] {
			want = append(want, id+" Ready", id+" exports ClusterInfo ", id+" is in ClusterInfo ")
		}
	}
	for _, service := range serviceNames {
		for _, id := range r.model.exporters(service) {
			want = append(want, id+" exports Service "+service, id+" is in Service "+service)
			for range r.model.offers[place{id, service}].written() {
				want = append(want, id+" exports Endpoints "+service)
			}
		}
	}
	return r.differ("the leader", got, want)
}

func (r *run) membersDiffer(ctx context.Context) (differences error) {
	for _, id := range memberIDs {
		set, err := harness.Own[v1alpha1.ClusterSet](r.Cluster(id), sandbox.SetName).Get(ctx)
		if err != nil {
			return err
		}
		var services corev1.ServiceList
		if err := r.Cluster(id).Client.List(ctx, &services, client.HasLabels{"atoll.dev/service"}); err != nil {
			return err
		}
		r.mu.Lock()
		differences = errors.Join(differences, r.differ(id, r.observed(id, set, services.Items), r.expected(id)))
		r.mu.Unlock()
	}
	return differences
}

// observed and expected describe a member in the same words.
func (r *run) observed(id string, set *v1alpha1.ClusterSet, derived []corev1.Service) (facts []string) {
	m := r.mirrors[id]
	sayf := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	if set != nil {
		sayf("%s is Ready, drained %t", id, set.Status.Drained)
		for _, peer := range set.Status.Peers {
			sayf("%s is %s, drained %t", peer.ClusterID, peer.State, peer.Drained)
		}
	}
	for _, g := range m.gateways {
		sayf("the gateway of %s is %s", id, g.Spec.GatewayIP)
	}
	for _, peer := range m.peers {
		for _, g := range peer.Spec.Gateways {
			sayf("the gateway of %s is %s", peer.Name, g.GatewayIP)
		}
	}
	for i := range derived {
		for _, port := range derived[i].Spec.Ports {
			sayf("%s has port %d", derived[i].Name, port.Port)
		}
	}
	for _, imported := range m.imports {
		sayf("%s is from %v", imported.Name, imported.Status.Clusters)
		for _, port := range imported.Spec.Ports {
			sayf("%s has port %d", imported.Name, port.Port)
		}
	}
	for _, service := range serviceNames {
		for _, port := range []string{mainPort, extraPort} {
			// Every replica runs by now. That all are listed is a fact of its own.
			through := way{proxyPortOf(m.imported(service), port), func(string) bool { return true }}
			for _, address := range m.routed(service, port, through) {
				sayf("%s routes %s to %s", service, port, address)
			}
		}
	}
	for _, slice := range m.slices {
		if from := slice.Labels[mcs.LabelSourceCluster]; from != "" {
			sayf("%s names %s of %s", slice.Labels[mcs.LabelServiceName], sorted(endpointsIn(slice)), from)
		}
	}
	return append(facts, r.observedProxies(id)...)
}

func (r *run) expected(id string) (facts []string) {
	if !r.model.joined[id] {
		return nil
	}
	sayf := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	for _, member := range memberIDs {
		if r.model.joined[member] {
			sayf("%s is Ready, drained %t", member, r.model.drained[member])
		}
		// A member without tunnels still elects a gateway, and tells nobody of it.
		if r.model.joined[member] && (!r.proxied || member == id) {
			gateway := r.Cluster(member).Node(r.readyNode[member])
			sayf("the gateway of %s is %s", member, gateway.Status.Addresses[0].Address)
		}
	}
	for _, service := range serviceNames {
		var clusters []mcs.ClusterStatus
		for _, from := range r.model.exporters(service) {
			clusters = append(clusters, mcs.ClusterStatus{Cluster: from})
			for _, addresses := range r.model.offers[place{from, service}].written() {
				sayf("%s names %s of %s", service, sorted(r.asKnownTo(id, addresses)), from)
			}
		}
		if clusters == nil {
			continue
		}
		sayf("%s is from %v", service, clusters)
		for _, port := range r.model.ports(service) {
			sayf("%s has port %d", service, port)
			sayf("%s-clusterset has port %d", service, port)
		}
		for _, port := range []string{mainPort, extraPort} {
			for _, address := range r.asKnownTo(id, r.model.routed(place{id, service}, port)) {
				sayf("%s routes %s to %s", service, port, address)
			}
		}
	}
	if r.proxied {
		facts = append(facts, r.expectedProxies(id)...)
	}
	return facts
}

func (r *run) differ(who string, got, want []string) error {
	extra, lacking := compare(slices.DeleteFunc(got, r.faulty.mayAffect), slices.DeleteFunc(want, r.faulty.mayAffect))
	if len(extra)+len(lacking) == 0 {
		return nil
	}
	return fmt.Errorf("%s shows %q, and lacks %q", who, extra, lacking)
}

// compare counts: what is wanted twice must be there twice.
func compare(got, want []string) (extra, lacking []string) {
	lacking = slices.Clone(want)
	for _, fact := range got {
		if i := slices.Index(lacking, fact); i >= 0 {
			lacking = slices.Delete(lacking, i, i+1)
		} else {
			extra = append(extra, fact)
		}
	}
	return extra, lacking
}

func sorted(addresses []string) []string { return slices.Sorted(slices.Values(addresses)) }

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
