package simulate

import (
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/network/proxy/replicas"
)

// proxies stand for a member's two replicas of the proxy, as far as their Leases show them.
type proxies struct {
	member *member
	report *task
	// live have a number each. dead is that of one that was killed and still has its Lease, or 0.
	live []int
	dead int
}

func newProxies(m *member) *proxies {
	p := &proxies{member: m}
	if m.proxied {
		p.live = []int{1, 2}
	}
	p.report = m.newProcess().add(p.writeLeases)
	return p
}

func (p *proxies) ip(replica int) string {
	return fmt.Sprintf("10.%d.%d.%d", 100+p.member.number, replica/256, replica%256)
}

func (p *proxies) liveIPs() (ips []string) {
	for _, replica := range p.live {
		ips = append(ips, p.ip(replica))
	}
	return ips
}

func (p *proxies) leaseKey(replica int) client.ObjectKey {
	return client.ObjectKey{Namespace: v1alpha1.DefaultMemberNamespace, Name: fmt.Sprint("proxy-", replica)}
}

// killOne kills the older replica, once the last one that was killed has been replaced.
// It spares one that has not reported yet: with no Lease left, the member is right to send nothing.
func (p *proxies) killOne() {
	if one[*coordinationv1.Lease](p.member.store.objects, p.leaseKey(p.live[0])) == nil {
		return
	}
	if p.dead != 0 {
		if lease := one[*coordinationv1.Lease](p.member.store.objects, p.leaseKey(p.dead)); lease != nil {
			p.member.store.remove(lease)
		}
		p.live = append(p.live, p.live[0]+1)
	}
	p.dead, p.live = p.live[0], p.live[1:]
	p.report.Enqueue()
}

func (p *proxies) writeLeases() (time.Duration, error) {
	store := p.member.store
	if lasts(store.downUntil) {
		return 0, errUnreachable
	}
	var ports []int32
	for _, imported := range every[*mcs.ServiceImport](store.objects) {
		for _, l := range listeners.Stored(imported.Annotations) {
			ports = append(ports, l.ProxyPort)
		}
	}
	slices.Sort(ports)
	for _, replica := range p.live {
		key := p.leaseKey(replica)
		report := replicas.Report{
			Incarnation: key.Name, IPs: []string{p.ip(replica)}, Listening: replicas.PortsOf(ports),
		}
		if p.dead != 0 {
			report.Lost = []string{p.leaseKey(p.dead).Name}
		}
		stored := one[*coordinationv1.Lease](store.objects, key)
		if stored == nil || stored.Annotations[v1alpha1.AnnotationReplica] != report.String() {
			lease := &coordinationv1.Lease{ObjectMeta: metaOf(key)}
			lease.Spec.HolderIdentity = &key.Name
			report.Put(lease)
			store.put(lease)
		}
	}
	return 0, nil
}
