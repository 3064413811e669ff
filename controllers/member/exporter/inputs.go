package exporter

import (
	"slices"
	"strings"
	"sync"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/network"
)

// This file follows what a shard depends on besides its slice, such as the addresses that it must hide.

// shardInputs are all that a shard depends on, besides its slice.
type shardInputs struct {
	// connection is the serial number of the connection to the leader.
	connection uint64
	hiding     export.Hiding
	// tunnelled are the Pod CIDRs that the agents route, with commas between them.
	tunnelled string
	// renumberings is the exporter's count.
	renumberings uint64
}

// granted keeps every member's Pod CIDRs, which seldom change.
type granted struct {
	mu     sync.Mutex
	ranges *network.Ranges
	// connection is the one that they were read from. An event resets it.
	connection uint64
}

func (e *exporter) inputsOf(state link.State) shardInputs {
	if state.Leader == nil {
		return shardInputs{}
	}
	inputs := shardInputs{
		connection: state.Leader.Serial,
		hiding:     export.HidingIn(state.Set, func() *network.Ranges { return e.granted.in(state.Leader) }),
	}
	if state.Set.HasAgents() {
		inputs.tunnelled, inputs.renumberings = strings.Join(state.Set.Status.PodCIDRs, ","), e.renumberings.Load()
	}
	return inputs
}

func (g *granted) in(leader *leadercache.Cache) *network.Ranges {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.connection != leader.Serial {
		g.ranges, g.connection = network.NewRanges(leader.GrantedPodCIDRs()), leader.Serial
	}
	return g.ranges
}

// afterGrant returns the Services whose shards may change with a member's Pod CIDRs.
func (e *exporter) afterGrant(before, after *v1alpha1.MemberCluster) []reconcile.Request {
	was, is := kube.OrNew(before).Status.Grant.PodCIDRs, kube.OrNew(after).Status.Grant.PodCIDRs
	if slices.Equal(was, is) {
		return nil
	}
	e.granted.mu.Lock()
	wereUsed := e.granted.ranges != nil
	e.granted.connection = 0
	e.granted.mu.Unlock()
	if !wereUsed {
		return nil
	}
	return e.touchedBy(was, is)
}

// touchedBy returns the exported Services that have an address in only one of two lists of CIDRs.
func (e *exporter) touchedBy(before, after []string) (requests []reconcile.Request) {
	changed := network.InOnlyOne(network.AddressSet(before), network.AddressSet(after))
	for _, slice := range e.onNode.All() {
		service, exportable := origin.ServiceOf(slice)
		touched := func(endpoint discoveryv1.Endpoint) bool { return network.HasAny(changed, endpoint.Addresses) }
		if exportable && slices.ContainsFunc(slice.Endpoints, touched) && e.origins.IsExported(service) {
			requests = append(requests, enqueue.Service(service)...)
		}
	}
	return requests
}
