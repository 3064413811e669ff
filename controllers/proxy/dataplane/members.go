package dataplane

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go4.org/netipx"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

// Members are who a replica is, and whom it links to. They must not be changed once they are set.
type Members struct {
	// Identity is nil in a cluster that is no member, or has no key yet.
	Identity *wire.Identity
	// Peers are by cluster ID.
	Peers map[string]v1alpha1.ProxyInfo
	// Siblings have the address of each other replica of this member, by its name.
	Siblings map[string]string
	// Foreign are the addresses of other members' Pods, which the listeners do not serve. It may be nil.
	Foreign *netipx.IPSet
}

// pins returns the keys of each member that may link, this one included.
func (m *Members) pins() map[string][]string {
	if m.Identity == nil {
		return nil
	}
	pins := map[string][]string{m.Identity.ClusterID: m.Identity.PublicKeys}
	for id, peer := range m.Peers {
		pins[id] = peer.PublicKeys
	}
	return pins
}

// clusterID is empty without an Identity.
func (m *Members) clusterID() string {
	if m.Identity == nil {
		return ""
	}
	return m.Identity.ClusterID
}

func (m *Members) isOwn(clusterID string) bool {
	return m.Identity != nil && m.Identity.ClusterID == clusterID
}

// targets returns all that is to be dialled.
func (m *Members) targets() (all []target) {
	if m.Identity == nil {
		return nil
	}
	for id, peer := range m.Peers {
		for _, address := range peer.Addresses {
			all = append(all, target{clusterID: id, address: address})
		}
	}
	for replica, address := range m.Siblings {
		all = append(all, target{clusterID: m.Identity.ClusterID, replica: replica, address: address})
	}
	return all
}

// firstLinkWithin is how long a member that was never linked counts as being tried.
const firstLinkWithin = 5 * time.Second

// SetMembers closes the links of each member that is gone, retires those whose key is, and dials what is new.
func (p *Proxy) SetMembers(members Members) {
	l := p.links
	l.mu.Lock()
	defer l.mu.Unlock()
	l.members.Store(&members)

	pins := members.pins()
	for id, r := range l.remotes {
		if _, stays := pins[id]; !stays {
			r.cancel()
			delete(l.remotes, id)
			p.metrics.forget(prometheus.Labels{labelPeer: id})
		}
	}
	for id, keys := range pins {
		r := l.remotes[id]
		if r == nil {
			r = l.newRemote()
			l.remotes[id] = r
		}
		newestOwn := wire.Newest(members.Identity.PublicKeys)
		if !slices.Equal(r.keys, keys) || r.newestOwn != newestOwn {
			r.keys, r.newestOwn = keys, newestOwn
			r.wake()
		}
		for _, link := range r.links {
			if !r.trusts(link) { // One under a former key of ours serves until the other side retires it.
				link.Retire()
			}
		}
	}
	l.setDialers(members.targets())
}

func (l *links) newRemote() *remote {
	r := &remote{
		dialers:    map[target]*dialer{},
		triedUntil: time.Now().Add(firstLinkWithin),
		shares:     l.proxy.limits.newShares(),
		accepted:   l.proxy.metrics.newLimit(limitLinks, l.proxy.Limits.Links),
	}
	r.ctx, r.cancel = context.WithCancel(l.proxy.ctx)
	return r
}

// Reach is whom a replica has links to. All lists are in order.
type Reach struct {
	// Linked, Unreached and OnOldKey are as in a replicas.Report.
	Linked, OnOldKey []string
	Unreached        map[string]string
	// Siblings are the names of those that answer.
	Siblings []string
	// Key is the public half of the replica's newest key.
	Key string
}

// Reach tells how the links are now.
func (p *Proxy) Reach() (reach Reach) {
	l := p.links
	l.mu.RLock()
	defer l.mu.RUnlock()
	members := l.members.Load()
	reach.Unreached = map[string]string{}
	for _, id := range slices.Sorted(maps.Keys(l.remotes)) {
		r := l.remotes[id]
		if members.isOwn(id) {
			reach.Key, reach.Siblings = r.newestOwn, replicasOf(r.heard())
			continue
		}
		usable := r.usable()
		p.metrics.links.WithLabelValues(id).Set(float64(len(usable)))
		hasNewestKey := func(link *wire.Link) bool { return link.OwnKey == r.newestOwn }
		switch {
		case len(usable) > 0:
			reach.Linked = append(reach.Linked, id)
			if r.couldNotLinkAgain() {
				reach.Unreached[id] = r.whyUnreached()
			}
			if !slices.ContainsFunc(usable, hasNewestKey) {
				reach.OnOldKey = append(reach.OnOldKey, id)
			}
		case time.Now().After(r.triedUntil):
			reach.Unreached[id] = r.whyUnreached()
		}
	}
	return reach
}

// replicasOf returns the names of those that some links lead to, in order.
func replicasOf(links []*wire.Link) (names []string) {
	for _, link := range links {
		names = append(names, link.Replica)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
