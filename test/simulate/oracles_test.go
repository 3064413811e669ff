package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/serviceimport"
)

// suspectAfter is how long a member may be unheard before the leader may blame it. The rest of
// the lease is what a watch on the leader may lag by, before the election Lease gives that away.
const suspectAfter = lease - 2*electionRenewal

// oracles are what the checks remember since the set last converged.
type oracles struct {
	// violation is the first.
	violation error
	// suspects are the members that have been silent.
	suspects sets.Set[string]
	restored bool
	// identities are those of each member's imports.
	identities map[[2]string]identity
	// quiet is set while nothing may be written.
	quiet bool
}

// identity is what clients rely on of an import.
type identity struct {
	uid, ip, listeners string
}

func (w *world) violate(oracle int, format string, args ...any) {
	w.violation = cmp.Or(w.violation, fmt.Errorf("oracle %d: at %s, %s",
		oracle, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...)))
}

func (m *member) noteHeartbeat() {
	m.isSuspect()
	m.heardAt = time.Now()
}

func (m *member) isSuspect() bool {
	if time.Since(m.heardAt) > suspectAfter && m.suspects != nil {
		m.suspects.Insert(m.id)
	}
	return m.suspects.Has(m.id)
}

// noteConverged is called when every cluster equals the model.
func (w *world) noteConverged() {
	w.oracles = oracles{violation: w.violation, suspects: sets.New[string](), identities: map[[2]string]identity{}}
	for _, m := range w.members {
		for name, o := range m.offers {
			o.settled, o.senior = sets.New(o.live()...), o.exported
			w.identities[[2]string{m.id, name}] = m.identityOf(name)
		}
	}
}

func (m *member) identityOf(name string) identity {
	imported := one[*mcs.ServiceImport](m.store.objects, inShop(name))
	derived := one[*corev1.Service](m.store.objects, derivedKey(inShop(name)))
	if imported == nil || derived == nil {
		return identity{}
	}
	return identity{string(imported.UID), derived.Spec.ClusterIP, fmt.Sprint(listeners.Stored(imported.Annotations))}
}

func (w *world) afterWriteOnLeader(e event) {
	w.tellWrite("leader", e)
	published, isExport := e.object.(*v1alpha1.ResourceExport)
	_, isLease := e.object.(*coordinationv1.Lease)
	if w.quiet && !isLease && (!isExport || !e.deleted) {
		w.violate(4, "%T %s is written on the leader", e.object, e.object.GetName())
	}
	if w.proxied && isExport && published.Spec.Endpoints != nil && len(published.Spec.Endpoints.Groups) > 0 {
		w.violate(7, "%s has addresses", published.Name)
	}
}

func (m *member) afterWrite(e event) {
	m.tellWrite(m.id, e)
	if m.quiet {
		m.violate(4, "%T %s is written in %s", e.object, e.object.GetName(), m.id)
	}
	m.proxies.report.Enqueue()
	if name := serviceOf(e.object); name != "" && m.identities != nil {
		for _, source := range m.members {
			m.checkOffer(source, name)
		}
	}
}

// checkOffer is oracles 1, 3 and 5, for what one member has of another's Service.
func (m *member) checkOffer(source *member, name string) {
	o := source.offers[name]
	if !o.senior || m.restored && source.isSuspect() { // The docs name that as a limit.
		return
	}
	imported := one[*mcs.ServiceImport](m.store.objects, inShop(name))
	if imported != nil && imported.Spec.Ports[0].Port != servicePort {
		m.violate(5, "%s has %s at the faulty member's port", m.id, name)
	}
	if was, is := m.identities[[2]string{m.id, name}], m.identityOf(name); is != was {
		m.violate(3, "in %s, %s was %v and is %v", m.id, name, was, is)
	}
	if len(o.settled) == 0 {
		return
	}
	has := m.copyOf(source, name)
	switch counted := m.proxied && source != m; {
	case counted && has.count == 0, !counted && !has.listed.IsSuperset(o.settled):
		m.violate(1, "%s has lost some of %v of %s's %s", m.id, sets.List(o.settled), source.id, name)
	case source.isSuspect():
	case counted && len(has.routed) == 0, !counted && !has.routed.IsSuperset(o.settled):
		m.violate(1, "%s sends nothing to some of %v of %s's %s", m.id, sets.List(o.settled), source.id, name)
	}
}

// imported is what a member has of one cluster's endpoints.
type imported struct {
	// listed are the addresses in its slices, and routed those that kube-proxy sends to.
	listed, routed sets.Set[string]
	// retained are those whose shard is not on the leader.
	retained sets.Set[string]
	ports    sets.Set[int32]
	// These count the endpoints behind the proxies.
	count, retainedCount int
}

func (m *member) copyOf(source *member, name string) imported {
	has := imported{
		listed: sets.New[string](), routed: sets.New[string](), retained: sets.New[string](), ports: sets.New[int32](),
	}
	for _, slice := range copiesIn(m.store.objects, name) {
		if slice.Labels[mcs.LabelSourceCluster] != source.id {
			continue
		}
		shardKey := onLeader(slice.Annotations[v1alpha1.AnnotationShard])
		isRetained := source != m && one[*v1alpha1.ResourceExport](m.leader.store.objects, shardKey) == nil
		if proxied := serviceimport.ProxiedOn(slice); proxied != nil {
			has.count += proxied.Counts().Ready
			if isRetained {
				has.retainedCount += proxied.Counts().Ready
			}
		}
		for _, e := range slice.Endpoints {
			has.listed.Insert(e.Addresses[0])
			if isRetained {
				has.retained.Insert(e.Addresses[0])
			}
			if slice.Labels[discoveryv1.LabelServiceName] == derivedKey(inShop(name)).Name && len(slice.Ports) > 0 {
				has.routed.Insert(e.Addresses[0])
				has.ports.Insert(*slice.Ports[0].Port)
			}
		}
	}
	return has
}

// deadEndpoint names one that gets traffic, or returns nil.
func (w *world) deadEndpoint() error {
	for _, m := range w.members {
		for _, source := range w.members {
			for _, name := range services {
				if err := m.deadEndpointOf(source, name); err != nil {
					return fmt.Errorf("%s, of %s's %s: %w", m.id, source.id, name, err)
				}
			}
		}
	}
	return nil
}

func (m *member) deadEndpointOf(source *member, name string) error {
	has, live := m.copyOf(source, name), source.offers[name].live()
	dead := has.routed.Delete(live...)
	if lasts(m.leader.store.refusingUntil) { // The docs name an export that cannot be made again as a limit.
		dead, has.count = dead.Difference(has.retained), has.count-has.retainedCount
	}
	switch counted := m.proxied && source != m; {
	case counted && has.count > len(live):
		return fmt.Errorf("%d are counted, and %d live", has.count, len(live))
	case !counted && len(dead) > 0:
		return fmt.Errorf("%v get traffic", sets.List(dead))
	}
	return nil
}

// difference names something that does not equal the model, or returns nil.
func (w *world) difference() error {
	for _, m := range w.members {
		for _, peer := range one[*v1alpha1.ClusterSet](m.store.objects, memberSetKey).Status.Peers {
			if peer.State != v1alpha1.MemberReady {
				return fmt.Errorf("%s takes %s for %s", m.id, peer.ClusterID, peer.State)
			}
		}
		taken := sets.New[int32]()
		for _, name := range services {
			if err := m.differenceIn(name, taken); err != nil {
				return fmt.Errorf("%s in %s: %w", name, m.id, err)
			}
		}
	}
	return nil
}

// differenceIn adds the Service's listener to those that are taken.
func (m *member) differenceIn(name string, taken sets.Set[int32]) error {
	imported := one[*mcs.ServiceImport](m.store.objects, inShop(name))
	var exporters, agreed []string
	var proxyPorts []int32
	if imported != nil {
		agreed = slices.Sorted(maps.Keys(serviceimport.RecordedAgreement(imported.Annotations).Contributors()))
		proxyPorts = slices.Collect(maps.Values(listeners.Stored(imported.Annotations).ProxyPorts()))
	}
	if taken.HasAny(proxyPorts...) {
		m.violate(3, "in %s, %s shares its listener", m.id, name)
	}
	taken.Insert(proxyPorts...)

	for _, source := range m.members {
		o, has := source.offers[name], m.copyOf(source, name)
		if o.exported {
			exporters = append(exporters, source.id)
		}
		want := o.live()
		if m.proxied && source != m && len(want) > 0 {
			if has.count != len(want) || !has.ports.Equal(sets.New(proxyPorts...)) {
				return fmt.Errorf("%s has %d endpoints at %v, and not %d", source.id, has.count, has.ports, len(want))
			}
			want = m.proxies.liveIPs()
		}
		if !has.listed.Equal(sets.New(want...)) || !has.routed.Equal(has.listed) {
			return fmt.Errorf("of %s, %v get traffic, and not %v", source.id, sets.List(has.routed), want)
		}
	}
	if !slices.Equal(agreed, exporters) || (imported == nil) != (exporters == nil) {
		return fmt.Errorf("the exporters are %v, and not %v", agreed, exporters)
	}
	return nil
}
