//go:build slow

package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// mirror is a member as its watches show it.
type mirror struct {
	slices   map[client.ObjectKey]*discoveryv1.EndpointSlice
	imports  map[client.ObjectKey]*mcs.ServiceImport
	gateways map[client.ObjectKey]*v1alpha1.ClusterGateway
	peers    map[client.ObjectKey]*v1alpha1.ClusterInfoImport
	// ips are those of each import when the set last converged.
	ips map[string][]string
	// proxyPorts are those of the listener for each import's main port at that time.
	proxyPorts map[string]int32
}

func (r *run) watchMember(ctx context.Context, c *sandbox.Cluster) {
	m := &mirror{}
	r.mirrors[c.Name] = m
	go follow(ctx, r, c.Name, c.Client, &discoveryv1.EndpointSliceList{}, &m.slices)
	go follow(ctx, r, c.Name, c.Client, &mcs.ServiceImportList{}, &m.imports)
	go follow(ctx, r, c.Name, c.Client, &v1alpha1.ClusterGatewayList{}, &m.gateways)
	go follow(ctx, r, c.Name, c.Client, &v1alpha1.ClusterInfoImportList{}, &m.peers)
	for _, p := range c.Proxies {
		go r.watchStarvation(ctx, c.Name, p)
	}
}

// follow keeps objects up to date, and runs the oracles after every event. When
// the API server restarts it lists again at once, which an informer would not.
func follow[T client.Object](
	ctx context.Context, r *run, cluster string, c client.WithWatch,
	empty client.ObjectList, objects *map[client.ObjectKey]T,
) {
	update := func(change func(), changed ...T) {
		r.mu.Lock()
		defer r.mu.Unlock()
		change()
		for _, obj := range changed {
			r.checkLeaks(cluster, obj.GetName(), obj)
		}
		if cluster != sandbox.LeaderName {
			r.checkSafety(cluster)
		}
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		list := empty.DeepCopyObject().(client.ObjectList)
		// From the watch cache, which a watch can always follow.
		if c.List(ctx, list, atVersion("0")) != nil {
			return
		}
		listed := map[client.ObjectKey]T{}
		_ = meta.EachListItem(list, func(obj runtime.Object) error { // Neither it nor this fails on a list.
			listed[client.ObjectKeyFromObject(obj.(T))] = obj.(T)
			return nil
		})
		update(func() { *objects = listed }, slices.Collect(maps.Values(listed))...)
		w, err := c.Watch(ctx, list, atVersion(list.GetResourceVersion()))
		if err != nil {
			return
		}
		defer w.Stop()
		for e := range w.ResultChan() {
			obj, ok := e.Object.(T)
			if !ok {
				return
			}
			update(func() {
				if e.Type == watch.Deleted {
					delete(listed, client.ObjectKeyFromObject(obj))
				} else {
					listed[client.ObjectKeyFromObject(obj)] = obj
				}
			}, obj)
		}
	}, 100*time.Millisecond)
}

func atVersion(resourceVersion string) client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: resourceVersion}}
}

// routed returns the endpoints behind one port of a ClusterSet IP. Those that are only counted need a way.
func (m *mirror) routed(service, port string, through way) (endpoints []string) {
	for _, slice := range m.slices {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return *p.Name == port })
		if i < 0 || !harness.Proxied(slice, service) {
			continue
		}
		listed := harness.ReadyAddresses(slice)
		switch behind, proxied := counted(slice); {
		case !proxied:
			endpoints = append(endpoints, listed...)
		case *slice.Ports[i].Port == through.proxyPort && slices.ContainsFunc(listed, through.isLive):
			endpoints = append(endpoints, behind...)
		}
	}
	return endpoints
}

// endpointsIn returns the ready endpoints that an imported slice stands for.
func endpointsIn(slice *discoveryv1.EndpointSlice) []string {
	if behind, proxied := counted(slice); proxied {
		return behind
	}
	return harness.ReadyAddresses(slice)
}

// describe tells what a member has of a Service, for the report of a violation.
func (m *mirror) describe(service string) (text string) {
	for _, slice := range m.slices {
		if slice.Labels[v1alpha1.LabelService] == service {
			text += fmt.Sprintf("\n  %s has %q, lists %s, routed %t %s", slice.Name, endpointsIn(slice),
				harness.ReadyAddresses(slice), harness.Proxied(slice, service),
				slice.Annotations[v1alpha1.AnnotationRoutingReason])
		}
	}
	return text
}

func (m *mirror) imported(service string) *mcs.ServiceImport {
	return m.imports[client.ObjectKey{Namespace: namespace, Name: service}]
}

func (m *mirror) peer(id string) *v1alpha1.ClusterInfoImport {
	return m.peers[client.ObjectKey{Namespace: v1alpha1.DefaultMemberNamespace, Name: id}]
}

// violatef ends the run. What the faulty member may have caused is oracle 5's. It is called with the lock held.
func (r *run) violatef(oracle int, format string, args ...any) {
	if r.faulty != nil {
		oracle = 5
	}
	r.violate(fmt.Errorf("oracle %d: %s", oracle, fmt.Sprintf(format, args...)))
}

// checkSafety is oracles 1, 3 and 5. It is called with the lock held.
func (r *run) checkSafety(importer string) {
	m, w := r.mirrors[importer], r.window
	if len(m.gateways) > 1 {
		r.violatef(3, "%s has %d gateways", importer, len(m.gateways))
	}
	r.checkListeners(importer)
	if w == nil {
		return
	}
	if w.contested != "" {
		r.checkBesideFaulty(importer)
	}
	for _, service := range serviceNames {
		at := place{importer, service}
		routed := m.routed(service, mainPort, r.wayAt(importer, m.proxyPorts[service]))
		if _, lost := compare(routed, r.demanded(at)); len(lost) > 0 && w.deleted[at] != "EndpointSlice" {
			r.violatef(1, "the live endpoints %q of %s left %s%s", lost, service, importer, m.describe(service))
		}
		switch imported := m.imported(service); {
		case !w.mustImport(at), imported == nil && w.deleted[at] == "ServiceImport":
		case imported == nil:
			r.violatef(3, "%s lost its import of %s", importer, service)
		case !slices.Equal(imported.Spec.IPs, m.ips[service]):
			r.violatef(3, "the ClusterSet IP of %s in %s went from %s to %s",
				service, importer, m.ips[service], imported.Spec.IPs)
		}
	}
	for _, id := range memberIDs {
		if id != importer && w.known(importer, id) && m.peer(id) == nil {
			r.violatef(1, "the path to %s left %s", id, importer)
		}
	}
}

// demanded returns the endpoints that an importer must route now, as it knows them. It is called with the lock held.
func (r *run) demanded(at place) []string {
	w := r.window
	return r.asKnownTo(at.member, slices.DeleteFunc(w.mustRoute(at), func(address string) bool {
		owner := r.ownerOf(address)
		return r.proxied && owner != at.member && (!w.mustLink(at.member, owner) || w.mayLoseListeners(at))
	}))
}
