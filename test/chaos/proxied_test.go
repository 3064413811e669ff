//go:build slow

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/test/harness"
)

// This file is what the oracles see of the Proxy path. There an importer knows only how many endpoints a peer has.

// endpointOf stands where an address would, for an endpoint that is only counted.
func endpointOf(member string) string { return "one of " + member }

// ownerOf returns the member in whose Pod network an address lies, or "".
func (r *run) ownerOf(address string) string {
	ip, _ := netip.ParseAddr(address) // No network contains what is no address.
	for _, id := range memberIDs {
		if netip.MustParsePrefix(r.Cluster(id).PodCIDR()).Contains(ip) {
			return id
		}
	}
	return ""
}

// asKnownTo returns some of the model's addresses as an importer should know them.
func (r *run) asKnownTo(importer string, addresses []string) (known []string) {
	for _, address := range addresses {
		switch owner := r.ownerOf(address); {
		case !r.proxied || owner == importer:
			known = append(known, address)
		case importer != inConsul:
			known = append(known, endpointOf(owner))
		}
	}
	return known
}

// counted returns the ready endpoints that a peer has behind a slice, if that leads through the proxies.
func counted(slice *discoveryv1.EndpointSlice) (endpoints []string, proxied bool) {
	var behind struct {
		Groups []struct {
			Ready bool `json:"ready"`
			Count int  `json:"count"`
		} `json:"groups"`
	}
	if json.Unmarshal([]byte(slice.Annotations["atoll.dev/proxied"]), &behind) != nil {
		return nil, false
	}
	one := []string{endpointOf(slice.Labels[mcs.LabelSourceCluster])}
	for _, group := range behind.Groups {
		if group.Ready {
			endpoints = append(endpoints, slices.Repeat(one, group.Count)...)
		}
	}
	return endpoints, true
}

// listener is an entry of a ServiceImport's annotation.
type listener struct {
	Port      int32 `json:"port"`
	ProxyPort int32 `json:"proxyPort"`
}

func listenersOf(imported *mcs.ServiceImport) (all []listener) {
	_ = json.Unmarshal([]byte(imported.Annotations["atoll.dev/listeners"]), &all) // It then has none.
	return all
}

// proxyPortOf returns the port of the listener for an import's named port, or 0. imported may be nil.
func proxyPortOf(imported *mcs.ServiceImport, name string) int32 {
	if imported == nil {
		return 0
	}
	for _, l := range listenersOf(imported) {
		isFor := func(port mcs.ServicePort) bool { return port.Name == name && port.Port == l.Port }
		if slices.ContainsFunc(imported.Spec.Ports, isFor) {
			return l.ProxyPort
		}
	}
	return 0
}

// way is how a connection gets to the proxies: at a listener's port, of a replica that is live.
type way struct {
	proxyPort int32
	isLive    func(podIP string) bool
}

// wayAt returns the way through an importer's proxies at a port. It is called with the lock held.
func (r *run) wayAt(importer string, proxyPort int32) way {
	return way{proxyPort, func(podIP string) bool {
		for _, p := range r.Cluster(importer).Proxies {
			if p.PodIP == podIP {
				return r.window == nil || r.window.isLive(podIP)
			}
		}
		return false
	}}
}

// checkListeners is what oracle 3 demands on the Proxy path. It is called with the lock held.
func (r *run) checkListeners(importer string) {
	m, w := r.mirrors[importer], r.window
	users := map[int32]string{}
	for key, imported := range m.imports {
		for _, l := range listenersOf(imported) {
			if other, taken := users[l.ProxyPort]; taken {
				r.violatef(3, "%s and %s share the listener %d in %s", other, key.Name, l.ProxyPort, importer)
			}
			users[l.ProxyPort] = key.Name
		}
	}
	for _, service := range serviceNames {
		at, imported := place{importer, service}, m.imported(service)
		if w == nil || imported == nil || !w.mustImport(at) || w.mayLoseListeners(at) {
			continue
		}
		if was, is := m.proxyPorts[service], proxyPortOf(imported, mainPort); is != was {
			r.violatef(3, "the listener of %s in %s went from the port %d to %d", service, importer, was, is)
		}
	}
}

// observedProxies and expectedProxies add to the facts of oracle 2, on the Proxy path.
func (r *run) observedProxies(id string) (facts []string) {
	m := r.mirrors[id]
	sayf := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	for _, peer := range m.peers {
		if proxy := peer.Spec.Proxy; proxy != nil {
			sayf("the path to %s is %s at %s, with %d key, linked %t",
				peer.Name, peer.Status.Path, proxy.Addresses, len(proxy.PublicKeys), peer.ProxyUp())
		}
	}
	for _, imported := range m.imports {
		for _, l := range listenersOf(imported) {
			sayf("%s has a listener for port %d", imported.Name, l.Port)
		}
	}
	for _, slice := range m.slices {
		if _, proxied := counted(slice); proxied && len(slice.Endpoints) > 0 {
			sayf("%s lists %s for %s", slice.Labels[mcs.LabelServiceName],
				sorted(harness.ReadyAddresses(slice)), slice.Labels[mcs.LabelSourceCluster])
		}
	}
	return facts
}

func (r *run) expectedProxies(id string) (facts []string) {
	sayf := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	for _, peer := range r.model.peersOf(id) {
		proxies := r.Cluster(peer).Proxies
		sayf("the path to %s is Proxy at %s, with 1 key, linked true",
			peer, []string{proxies[0].Address, proxies[1].Address})
	}
	own := r.Cluster(id).Proxies
	for _, service := range serviceNames {
		for _, port := range r.model.ports(service) {
			sayf("%s has a listener for port %d", service, port)
		}
		for _, from := range r.model.exporters(service) {
			for _, addresses := range r.model.offers[place{from, service}].written() {
				if from != id && len(addresses) > 0 {
					sayf("%s lists %s for %s", service, []string{own[0].PodIP, own[1].PodIP}, from)
				}
			}
		}
	}
	return facts
}

// linksDiffer is oracle 2 for the replicas themselves. The next round counts on each having links of its own.
func (r *run) linksDiffer(ctx context.Context) (differences error) {
	for _, id := range memberIDs {
		for _, p := range r.Cluster(id).Proxies {
			for _, peer := range r.model.peersOf(id) {
				links, err := harness.Metric(ctx, p.Process, fmt.Sprintf("atoll_proxy_links{peer=%q}", peer))
				if links == 0 {
					differences = errors.Join(differences, fmt.Errorf("%s has no link to %s", p.Name(), peer), err)
				}
			}
		}
	}
	return differences
}
