package plan

import (
	"cmp"
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/serviceimport"
)

// Slice is what becomes of one Slot.
type Slice struct {
	*Slot
	Verdict withdrawal.Verdict

	meta serviceimport.SliceMeta
	// content is the source's for Use, and the existing slice's for Retain.
	content serviceimport.SliceContent
}

// Slices is what becomes of all the slices of a Service.
type Slices struct {
	ByName map[string]*Slice
	// Writes are in the order in which they must be made.
	Writes []export.Write
	// Settled are the slices whose content is known to be right.
	Settled export.Settled
	// Staying counts the slices that should exist. Retained counts those whose source is absent or unconfirmed.
	Staying, Retained int
}

// Inputs are all that a slice's content depends on, besides its source.
type Inputs struct {
	connection          uint64
	agreement, networks string
	renaming            bool
}

// Inputs tells when what an earlier reconcile settled no longer counts.
func (p Plan) Inputs() Inputs {
	inputs := Inputs{connection: p.facts.Connection, renaming: p.renaming}
	if p.Agreement != nil {
		inputs.agreement = p.Agreement.String()
		inputs.networks = fmt.Sprint(p.facts.Set.Status.PodCIDRs, p.facts.Set.Status.ServiceCIDRs)
	}
	return inputs
}

// Slices judges and routes the slots, and orders the writes. It does not judge again what is still as settled.
func (p Plan) Slices(slots map[string]*Slot, settled export.Settled) Slices {
	result := Slices{ByName: make(map[string]*Slice, len(slots)), Settled: make(export.Settled, len(slots))}
	contributors := p.Agreement.Contributors()
	var all []*Slice
	for name, slot := range slots {
		s := p.unchanged(slot)
		versions, known := settled[name]
		if known && versions == slot.Versions(slot.Existing) && p.offers[slot.clusterID].Verdict != withdrawal.Drop {
			result.Settled[name] = versions
		} else {
			p.judge(s, contributors[slot.clusterID])
		}
		if s.Verdict == withdrawal.Use || slot.Existing != nil {
			result.ByName[name] = s
			all = append(all, s)
		}
	}
	if p.Agreement != nil {
		p.route(all)
	}

	for name, s := range result.ByName {
		if s.Verdict != withdrawal.Drop {
			result.Staying++
		}
		if _, isSettled := result.Settled[name]; s.Verdict == withdrawal.Retain && !isSettled {
			result.Retained++
		}
		if s.mayChange() {
			result.Writes = append(result.Writes, s.write())
		}
	}
	result.Writes = export.OrderWrites(result.Writes)
	return result
}

// unchanged returns the Slice that leaves a slot's content as it is.
func (p Plan) unchanged(slot *Slot) *Slice {
	meta := serviceimport.MetaOf(slot.Existing)
	meta.Service, meta.ClusterID, meta.Shard = p.facts.Published.Key.Name, slot.clusterID, slot.shardName
	return &Slice{Slot: slot, Verdict: withdrawal.Retain, meta: meta, content: serviceimport.ContentOf(slot.Existing)}
}

// judge gives a Slice its verdict, and the content that follows. from is nil unless its cluster is in the Agreement.
func (p Plan) judge(s *Slice, from *v1alpha1.Contributor) {
	s.Verdict = p.verdict(s, from != nil)
	switch {
	case s.Verdict == withdrawal.Drop:
		s.content = serviceimport.SliceContent{}
	case s.Verdict == withdrawal.Use && s.own != nil:
		s.content = p.Agreement.Local(from, s.own, s.Existing)
	case s.Verdict == withdrawal.Use:
		ownNetworks := network.AddressSet(p.facts.Set.Status.PodCIDRs, p.facts.Set.Status.ServiceCIDRs)
		s.content = p.Agreement.Remote(from, s.Shard.Spec.Endpoints, ownNetworks, s.Existing)
		s.meta.Source = withdrawal.SourceVersion(s.Shard)
	}
}

func (p Plan) verdict(s *Slice, agreed bool) withdrawal.Verdict {
	switch {
	case !p.facts.Allowed:
		return withdrawal.Drop
	case s.clusterID != p.facts.Set.Spec.ClusterID:
		return p.facts.Judge.Shard(p.offers, s.clusterID, s.shardName, withdrawal.Facts{
			Export:    s.Shard,
			Listed:    agreed,
			Regresses: withdrawal.Regresses(s.Shard, s.meta.Source),
		})

	// The rest are this member's own, which it knows first hand.
	case s.own == nil, p.offers[s.clusterID].Verdict == withdrawal.Drop:
		return withdrawal.Drop
	case !agreed:
		return withdrawal.Retain
	}
	return withdrawal.Use
}

func (s *Slice) mayChange() bool {
	return !s.Unwritable && (s.Verdict != withdrawal.Retain || s.meta != serviceimport.MetaOf(s.Existing))
}

func (s *Slice) write() export.Write {
	was, had := serviceimport.MetaOf(s.Existing), serviceimport.ContentOf(s.Existing)
	leavesDNS := was.Named && !s.meta.Named
	stopsServing := had.Serves(was.Headless) && !s.content.Serves(was.Headless)
	leavesIP := was.Routed && (!s.meta.Routed || stopsServing)
	return export.Write{
		Name:        s.Key.Name,
		Before:      had.Endpoints,
		After:       s.content.Endpoints,
		EndsTraffic: leavesDNS || leavesIP,
	}
}

// Apply returns current, which may be nil, as one of the Slice's writes leaves it. Nil is no slice.
func (s *Slice) Apply(w export.Write, current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	if s.Verdict == withdrawal.Use {
		current = cmp.Or(current, &discoveryv1.EndpointSlice{})
		content := s.content
		content.Endpoints = w.After
		content.Fill(current)
	}
	if s.Verdict == withdrawal.Drop || current == nil {
		return nil
	}
	s.meta.Put(current)
	return current
}

// Propagates reports whether the Slice brings a new version of a peer's shard to a copy that exists.
func (s *Slice) Propagates() bool {
	return s.Existing != nil && serviceimport.MetaOf(s.Existing).Source != s.meta.Source
}
