package dataplane

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/internal/access/refusals"
	"atoll.dev/atoll/internal/network/proxy/wire"
)

// served has the connections and flows that peers hold, so that those of one who is no longer admitted can be ended.
type served struct {
	refusals *refusals.Recorder

	mu     sync.Mutex
	groups map[caller]*group
}

// caller is one member that calls one Service.
type caller struct {
	clusterID string
	service   types.NamespacedName
}

// group is all that one caller holds.
type group struct {
	ctx  context.Context
	end  context.CancelCauseFunc
	open uint64
}

func newServed(recorder *refusals.Recorder) *served {
	return &served{refusals: recorder, groups: map[caller]*group{}}
}

// add notes one connection, until leave is called. Its context ends if the caller is no longer admitted.
func (s *served) add(
	parent context.Context, clusterID string, service types.NamespacedName,
) (_ context.Context, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := caller{clusterID, service}
	g := s.groups[key]
	if g == nil {
		g = &group{}
		g.ctx, g.end = context.WithCancelCause(parent)
		s.groups[key] = g
	}
	g.open++
	return g.ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		g.open--
		if g.open == 0 && s.groups[key] == g {
			g.end(nil)
			delete(s.groups, key)
		}
	}
}

func (s *served) callers() []caller {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.groups))
}

func (s *served) refuse(key caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.groups[key]; g != nil {
		s.refusals.Add(key.clusterID, key.service, g.open)
		g.end(wire.NotAdmitted)
		delete(s.groups, key)
	}
}

// Readmit ends the connections and flows of each member that may no longer call their Service.
func (p *Proxy) Readmit() {
	for _, key := range p.served.callers() {
		if !p.Admits(key.clusterID, key.service) {
			p.served.refuse(key)
		}
	}
}
