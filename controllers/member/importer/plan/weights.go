package plan

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// kube-proxy has no weights. So while several clusters share a Service's traffic, their slices are closed and carry
// their weight for the member's proxies to read. One more slice for each IP family, the *splitter*, lists the proxies.

// weightsOf returns the ServiceImport's own weights, or else the exported ones. It tells of any that are mistyped.
func weightsOf(f *Facts, agreement *serviceimport.Agreement) (routing.Weights, *problem.Problem) {
	weights, invalid := serviceimport.Overridden(routing.AnnotatedWeights, f.Set,
		f.Import.Annotations, v1alpha1.AnnotationWeights, agreement.Service.Weights)
	if agreement.Headless() || agreement.Service.NodeLocal() {
		return nil, invalid
	}
	return weights, invalid
}

// wantsSplit goes by declarations and never by health, so that no failure changes the way of the other clusters' calls.
func (p Plan) wantsSplit() bool {
	return p.Agreement != nil && p.weights.Shared(p.Agreement.Clusters, p.facts.Set.Spec.ClusterID)
}

// canSplit reports whether the proxies can take all of the Service's traffic now. If not, needs says why.
func (p Plan) canSplit(splitters []*Slice, needs *Needs) bool {
	if !p.wantsSplit() {
		return false
	}
	proxies, ports := p.facts.Proxies, p.Agreement.Service.Ports
	const instead = "so the weights are not followed, and the heaviest cluster with a ready endpoint gets all traffic"
	if slices.ContainsFunc(ports, func(port mcs.ServicePort) bool { return !listeners.Carried(port.Protocol) }) {
		needs.Unmet = append(needs.Unmet, problem.New(v1alpha1.ReasonWeightsNotFollowed,
			"the proxies cannot carry the Service's SCTP ports, %s: give those a Service of their own", instead))
		return false
	}
	if len(proxies.Serving) == 0 {
		needs.Waiting = true
		needs.Unmet = append(needs.Unmet, problem.New(v1alpha1.ReasonWeightsNotFollowed,
			"no proxy runs in this cluster, %s: run `atollctl deploy member` with proxy among its --paths", instead))
		return false
	}
	var published []discoveryv1.EndpointPort
	for _, s := range splitters {
		if s.Unwritable && s.Existing == nil {
			return false
		}
		published = append(published, s.content.Ports...)
	}
	proxyPorts := proxies.Listeners.ProxyPorts()
	pending := slices.ContainsFunc(ports, func(port mcs.ServicePort) bool {
		return !proxies.MayPublish(proxyPorts[listeners.Purpose{Port: port.Port, Protocol: port.Protocol}], published)
	})
	needs.Waiting = needs.Waiting || pending
	return !pending
}

// weightOf returns what a slice with some Access carries for the proxies, or 0 if it takes its traffic itself.
func (p Plan) weightOf(s *Slice, access routing.Access) int {
	if !access.Routed || len(p.facts.Proxies.Serving.IPs(s.content.AddressType)) == 0 {
		return 0
	}
	// One without a weight is routed only as a last resort.
	return max(p.weights.Of(s.meta.ClusterID, p.facts.Set.Spec.ClusterID), 1)
}

// fillSplitter makes a splitter list the proxies, at the ports that the weighted slices of its family serve.
func (p Plan) fillSplitter(splitter *Slice, all []*Slice) {
	weighted := slices.DeleteFunc(slices.Clone(all), func(s *Slice) bool {
		return s.Verdict == withdrawal.Drop || s.meta.Weight == 0 || s.content.AddressType != splitter.family
	})
	switch {
	case len(weighted) == 0:
		splitter.Verdict, splitter.content = withdrawal.Drop, serviceimport.SliceContent{}
		return
	case p.Agreement == nil:
		return // It is retained with them.
	}

	splitter.Verdict = withdrawal.Use
	splitter.content = serviceimport.SliceContent{AddressType: splitter.family}
	// It is Named for the gateways that find a ServiceImport's slices by that label, and would find no port.
	splitter.give(routing.Access{Named: true, Routed: true}, 0, p.DerivedName, false)
	var behind export.Counts
	for _, s := range weighted {
		counts := serviceimport.Behind(s.meta, s.content.Endpoints)
		behind.Ready += counts.Ready
		behind.Terminating += counts.Terminating
		if counts.Ready+counts.Terminating > 0 {
			p.addListeners(splitter, s)
		}
	}
	slices.SortFunc(splitter.content.Ports, func(a, b discoveryv1.EndpointPort) int {
		return cmp.Compare(*a.Name, *b.Name)
	})
	if behind.Ready+behind.Terminating > 0 {
		state := v1alpha1.EndpointState{Ready: behind.Ready > 0, Serving: true, Terminating: behind.Ready == 0}
		template := discoveryv1.Endpoint{Conditions: conditionsOf(state)}
		splitter.content.Endpoints = p.facts.Proxies.Serving.Endpoints(splitter.family, template)
	}
}

// addListeners gives a splitter the listener for each port on which a slice gets traffic.
func (p Plan) addListeners(splitter, s *Slice) {
	proxyPorts := p.facts.Proxies.Listeners.ProxyPorts()
	for _, port := range s.content.Ports {
		name := ptr.Deref(port.Name, "")
		purpose, _ := p.purposeOf(port) // A port that has none has no listener either.
		number := proxyPorts[purpose]
		listed := slices.ContainsFunc(splitter.content.Ports, func(other discoveryv1.EndpointPort) bool {
			return *other.Name == name
		})
		if number != 0 && !listed && !slices.Contains(s.meta.YieldedPorts, name) {
			splitter.content.Ports = append(splitter.content.Ports,
				discoveryv1.EndpointPort{Name: &name, Protocol: port.Protocol, Port: &number})
		}
	}
}
