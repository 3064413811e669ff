//go:build slow

package chaos

import (
	"context"
	"fmt"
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
}

func (r *run) watchMember(ctx context.Context, c *sandbox.Cluster) {
	m := &mirror{}
	r.mirrors[c.Name] = m
	go follow(ctx, r, c, &discoveryv1.EndpointSliceList{}, &m.slices)
	go follow(ctx, r, c, &mcs.ServiceImportList{}, &m.imports)
	go follow(ctx, r, c, &v1alpha1.ClusterGatewayList{}, &m.gateways)
	go follow(ctx, r, c, &v1alpha1.ClusterInfoImportList{}, &m.peers)
}

// follow keeps objects up to date, and runs the oracles after every event. When
// the API server restarts it lists again at once, which an informer would not.
func follow[T client.Object](
	ctx context.Context, r *run, c *sandbox.Cluster, empty client.ObjectList, objects *map[client.ObjectKey]T,
) {
	update := func(change func()) {
		r.mu.Lock()
		defer r.mu.Unlock()
		change()
		r.checkSafety(c.Name)
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		list := empty.DeepCopyObject().(client.ObjectList)
		// From the watch cache, which a watch can always follow.
		if c.Client.List(ctx, list, atVersion("0")) != nil {
			return
		}
		listed := map[client.ObjectKey]T{}
		_ = meta.EachListItem(list, func(obj runtime.Object) error { // Neither it nor this fails on a list.
			listed[client.ObjectKeyFromObject(obj.(T))] = obj.(T)
			return nil
		})
		update(func() { *objects = listed })
		w, err := c.Client.Watch(ctx, list, atVersion(list.GetResourceVersion()))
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
			})
		}
	}, 100*time.Millisecond)
}

func atVersion(resourceVersion string) client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: resourceVersion}}
}

func (m *mirror) routed(service, port string) (addresses []string) {
	for _, slice := range m.slices {
		hasPort := slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return *p.Name == port })
		if harness.Proxied(slice, service) && hasPort {
			addresses = append(addresses, harness.ReadyAddresses(slice)...)
		}
	}
	return addresses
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
	if w == nil {
		return
	}
	if w.contested != "" {
		r.checkBesideFaulty(importer)
	}
	for _, service := range serviceNames {
		at, routed := place{importer, service}, m.routed(service, mainPort)
		for _, address := range w.mustRoute(at) {
			if !slices.Contains(routed, address) && w.deleted[at] != "EndpointSlice" {
				r.violatef(1, "the live endpoint %s of %s left %s", address, service, importer)
			}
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
			r.violatef(1, "the gateway of %s left %s", id, importer)
		}
	}
}
