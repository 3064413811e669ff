//go:build slow

package chaos

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/test/harness"
)

// The model's names for the slices that Atoll itself writes. Each exists while it has an endpoint.
const (
	ofPods    = "pods"
	ofRecords = "records"
)

// written returns the addresses of each of an offer's slices. While it has no Pod, it has an empty placeholder.
func (o *offer) written() [][]string {
	all := slices.Collect(maps.Values(o.slices))
	if len(o.slices[ofPods]) == 0 {
		all = append(all, nil)
	}
	return all
}

func sourceAnnotations(service string) map[string]string {
	return map[string]string{"atoll.dev/pod-selector": "app=" + service, "atoll.dev/leased-endpoints": "true"}
}

// mistype spoils one Service's annotations, and mends the last one's. Its backends must still leave when they end.
func (r *run) mistype(ctx context.Context) error {
	annotate := func(p place, annotations map[string]string) error {
		return harness.In[corev1.Service](r.Cluster(p.member), namespace, p.service).Edit(ctx,
			func(s *corev1.Service) { s.Annotations = annotations })
	}
	if last := r.mistyped; last.service != "" {
		if err := annotate(last, sourceAnnotations(last.service)); err != nil {
			return err
		}
	}
	// One that has backends shows more.
	for range 5 {
		r.mistyped, _, _ = r.somewhere()
		if all := r.model.offers[r.mistyped].slices; len(all[ofPods])+len(all[ofRecords]) > 0 {
			break
		}
	}
	r.notef("mistype the annotations of %v", r.mistyped)
	return annotate(r.mistyped,
		map[string]string{"atoll.dev/pod-selector": "app in (", "atoll.dev/leased-endpoints": "ture"})
}

// churn starts a backend of one of Atoll's own sources, or ends the oldest.
func (r *run) churn(source string, start, end func(p place, name, address string) error) error {
	p, c, ok := r.somewhere()
	if !ok {
		return errImpossible
	}
	o := r.model.offers[p]
	name := func(address string) string { return p.service + "-" + strings.ReplaceAll(address, ".", "-") }
	addresses := o.slices[source]
	if p == r.mistyped && len(addresses) == 0 {
		return errImpossible // None could be added.
	}
	if p == r.mistyped || r.random.IntN(3) < len(addresses) {
		r.intend(func() {
			o.slices[source] = slices.Clone(addresses[1:])
			if len(addresses) == 1 {
				delete(o.slices, source)
			}
		}, "end %s among the %s of %v", addresses[0], source, p)
		return end(p, name(addresses[0]), addresses[0])
	}
	r.pods++
	address := c.PodIP(r.pods)
	r.intend(func() { o.slices[source] = append(o.slices[source], address) },
		"start %s among the %s of %v", address, source, p)
	return start(p, name(address), address)
}

func (r *run) churnPods(ctx context.Context) error {
	pod := func(p place, name string) harness.Object[corev1.Pod, *corev1.Pod] {
		return harness.In[corev1.Pod](r.Cluster(p.member), namespace, name)
	}
	return r.churn(ofPods,
		func(p place, name, address string) error {
			return harness.RunPod(ctx, pod(p, name), p.service, address, map[int32]bool{1: true})
		},
		func(p place, name, _ string) error { return pod(p, name).Delete(ctx) })
}

// churnRecords ends a record by letting it expire.
func (r *run) churnRecords(ctx context.Context) error {
	record := func(p place, name string) harness.Object[v1alpha1.LeasedEndpoint, *v1alpha1.LeasedEndpoint] {
		return harness.In[v1alpha1.LeasedEndpoint](r.Cluster(p.member), namespace, name)
	}
	return r.churn(ofRecords,
		func(p place, name, address string) error {
			return record(p, name).Create(ctx, &v1alpha1.LeasedEndpoint{Spec: v1alpha1.LeasedEndpointSpec{
				Service:   p.service,
				Addresses: []string{address},
				ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour)),
			}})
		},
		func(p place, name, _ string) error {
			return record(p, name).Edit(ctx, func(e *v1alpha1.LeasedEndpoint) { e.Spec.ExpiresAt = metav1.Now() })
		})
}
