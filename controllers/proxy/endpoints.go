package proxy

import (
	"context"
	"maps"
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

// endpoints returns those of this cluster that may serve a peer's Request, or else a wire.Refusal.
func (r *Replica) endpoints(request wire.Request) ([]netip.AddrPort, error) {
	ctx := context.Background() // No link is accepted before the cache has synced, so no read waits.
	set, err := clusterset.Member(ctx, r.cached, r.Namespace)
	if set == nil || err != nil {
		return nil, wire.NotExported
	}
	source, err := r.origins.Find(ctx, set, request.Key())
	if source.Service == nil || err != nil {
		return nil, wire.NotExported
	}

	// The choice is kept for as long as its objects stay the same, so a connection does not read every endpoint.
	request.Affinity = 0
	all := slices.Collect(maps.Values(source.Slices))
	versions := []string{source.Service.ResourceVersion}
	for _, slice := range all {
		versions = append(versions, slice.ResourceVersion)
	}
	slices.Sort(versions)
	if kept, ok := r.choices.Get(request); ok && slices.Equal(kept.(choice).versions, versions) {
		return kept.(choice).endpoints, nil
	}
	endpoints, err := chooseEndpoints(request, source.Service, all, r.IPs)
	if err == nil {
		r.choices.Add(request, choice{versions, endpoints})
	}
	return endpoints, err
}

// maxChoices is how many Requests have their choice kept.
const maxChoices = 4096

// choice is the endpoints for one Request, and the resourceVersions of all that they were chosen from.
type choice struct {
	versions  []string
	endpoints []netip.AddrPort
}

// fitness orders endpoints, from best to worst.
type fitness int

const (
	ready fitness = iota
	terminating
	// unready is used only by one who asks for it by name, as a Pod's own address would be.
	unready
)

func fitnessOf(e *discoveryv1.Endpoint) fitness {
	switch state := export.EndpointState(e); {
	case state.Ready:
		return ready
	case state.Serving && state.Terminating:
		return terminating
	}
	return unready
}

// chooseEndpoints returns the fittest endpoints of an exported Service, as kube-proxy would. They are
// all of one IP family, the first of own in which there are any, so that a Pod with two counts once.
func chooseEndpoints(
	request wire.Request, service *corev1.Service, all []*discoveryv1.EndpointSlice, own []netip.Addr,
) ([]netip.AddrPort, error) {
	requested := corev1.ServicePort{Name: request.PortName, Protocol: request.Protocol, Port: request.Port}
	portName, exported := endpoints.NameOfPort(service, requested)
	if !exported {
		return nil, wire.NotExported
	}
	type class struct {
		fitness fitness
		ipv4    bool
	}
	classes := map[class][]netip.AddrPort{}
	for _, slice := range all {
		port := targetPort(slice, portName, request.Protocol)
		for i := range slice.Endpoints {
			e := &slice.Endpoints[i]
			asked := request.Hostname == "" || request.Hostname == ptr.Deref(e.Hostname, "")
			if port != 0 && asked && export.Routable(e.Addresses[0]) {
				ip := netip.MustParseAddr(e.Addresses[0])
				c := class{fitnessOf(e), ip.Is4()}
				classes[c] = append(classes[c], netip.AddrPortFrom(ip, port))
			}
		}
	}

	acceptable := []fitness{ready, terminating}
	if request.Hostname != "" {
		acceptable = append(acceptable, unready)
	}
	for _, f := range acceptable {
		for _, ip := range own {
			if found := classes[class{f, ip.Is4()}]; len(found) > 0 {
				return found, nil
			}
		}
	}
	return nil, wire.NoEndpoint
}

// targetPort returns 0 if the slice lacks the port.
func targetPort(slice *discoveryv1.EndpointSlice, name string, protocol corev1.Protocol) uint16 {
	for _, port := range slice.Ports {
		number := ptr.Deref(port.Port, 0) // Kubernetes does not check it.
		named := ptr.Deref(port.Name, "") == name && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == protocol
		if named && number > 0 && number <= math.MaxUint16 {
			return uint16(number)
		}
	}
	return 0
}
