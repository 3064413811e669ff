package plan

import (
	"cmp"
	"reflect"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Slice is what becomes of one Slot.
type Slice struct {
	*Slot
	Verdict withdrawal.Verdict

	// was is the existing slice's meta.
	was, meta serviceimport.SliceMeta
	// content is the source's for Use, and the existing slice's for Retain.
	content serviceimport.SliceContent
	// noPath says why no packet can reach what it lists.
	noPath routing.Reason
	// handsOver is set if it is dropped only because the shard's other slice has its endpoints.
	handsOver bool
	// incomplete is set if it leads through the proxies, and lacks a listener or an address that is on its way.
	incomplete bool
}

func byName(a, b *Slice) int { return cmp.Compare(a.Key.Name, b.Key.Name) }

// Slices is what becomes of all the slices of a Service.
type Slices struct {
	ByName map[string]*Slice
	// Writes are for export.WriteInOrder.
	Writes []export.Write
	// Settled are the slices whose content is known to be right.
	Settled export.Settled
	// Staying counts the slices that should exist. Retained counts those whose source is absent or unconfirmed.
	Staying, Retained int
	// Closing is set if a slice has lost its ports, and has yet to lose its label.
	Closing bool
	// HandingOver is set if a slice is kept until another can take its traffic, for at most HandoverFor.
	HandingOver bool
	Needs       Needs
	leftOut     routing.Tally
}

// Faults tells of the endpoints that are left out or doubted for a fault that may last. It is nil if there are none.
func (s Slices) Faults() *problem.Problem {
	var faults []*problem.Problem
	for _, l := range s.leftOut {
		if l.Reason.IsFault() && !l.Reason.Passes() {
			faults = append(faults, l.Explain())
		}
	}
	return problem.Join(faults...)
}

// Inputs are all that a slice's content depends on, besides its source.
type Inputs struct {
	connection uint64
	agreement  string
	networks   *serviceimport.Networks
	renaming   bool
	sameNode   bool
}

// Inputs tells when what an earlier reconcile settled no longer counts.
func (p Plan) Inputs() Inputs {
	inputs := Inputs{
		connection: p.facts.Connection, networks: p.facts.Networks, renaming: p.renaming, sameNode: p.sameNode,
	}
	if p.Agreement != nil {
		inputs.agreement = p.Agreement.String()
	}
	return inputs
}

// Slices judges and routes the slots, and lists the writes. It does not judge again what is still as settled.
func (p Plan) Slices(slots map[string]*Slot, settled export.Settled) Slices {
	result := Slices{ByName: make(map[string]*Slice, len(slots)), Settled: make(export.Settled, len(slots))}
	contributors := p.Agreement.Contributors()
	var all, splitters []*Slice
	for name, slot := range slots {
		s := p.unchanged(slot)
		if slot.isSplitter() {
			splitters = append(splitters, s)
			continue
		}
		versions := slot.Versions(version(slot.Existing))
		if known, ok := settled[name]; ok && known == versions && p.offers[slot.clusterID].Verdict != withdrawal.Drop {
			result.Settled[name] = versions
		} else {
			p.judge(s, contributors[slot.clusterID])
		}
		switch {
		case s.Verdict == withdrawal.Use || slot.Existing != nil:
			result.ByName[name] = s
			all = append(all, s)
		case s.handsOver:
			result.Settled[name] = versions // It is rightly absent.
		}
	}
	if p.Agreement != nil {
		p.fillAndRoute(all, splitters, &result)
	}
	for _, s := range splitters {
		p.fillSplitter(s, all)
		if s.Verdict == withdrawal.Use || s.Existing != nil {
			result.ByName[s.Key.Name] = s
		}
	}

	for name, s := range result.ByName {
		if s.Verdict != withdrawal.Drop {
			result.Staying++
			result.Closing = result.Closing || s.Closes()
			result.leftOut.Add(s.meta.LeftOut(len(s.content.Endpoints))...)
		}
		if _, isSettled := result.Settled[name]; s.Verdict == withdrawal.Retain && !isSettled {
			result.Retained++
			result.Writes = append(result.Writes, s.awaitedWrite()...)
		}
		if s.mayChange() {
			result.Writes = append(result.Writes, s.write())
		}
	}
	return result
}

// NoteWritten adds each slice that is right after its write to planned.Settled, and forgets those that are gone.
func (p Plan) NoteWritten(planned Slices, written export.Outcome) {
	for name, version := range written.Done {
		s := planned.ByName[name]
		if version == "" {
			p.facts.Unconfirmed.Forget(s.Key)
		}
		if s.Verdict == withdrawal.Use {
			planned.Settled[name] = s.Versions(version)
		}
	}
}

func version(slice *discoveryv1.EndpointSlice) string {
	if slice == nil {
		return ""
	}
	return slice.ResourceVersion
}

// fillAndRoute completes the proxied slices around the routing: that needs their ports, and their endpoints need it.
func (p Plan) fillAndRoute(all, splitters []*Slice, result *Slices) {
	result.Needs = p.prepareProxied(all)
	for _, s := range all {
		if s.second != nil && !s.proxied && p.awaitHandover(s, result.ByName[s.second.Key.Name]) {
			result.HandingOver = true
		}
	}
	p.route(all, p.canSplit(splitters, &result.Needs))
	if !p.Agreement.Headless() {
		p.listProxies(all)
	}
	if p.sameNode && !p.Agreement.Headless() {
		hintNodes(all)
	}
}

// unchanged returns the Slice that leaves a slot's content as it is.
func (p Plan) unchanged(slot *Slot) *Slice {
	was := serviceimport.MetaOf(slot.Existing)
	meta := was
	meta.Service, meta.ClusterID, meta.Shard = p.facts.Published.Key.Name, slot.clusterID, slot.shardName
	return &Slice{
		Slot:    slot,
		Verdict: withdrawal.Retain,
		was:     was,
		meta:    meta,
		content: serviceimport.ContentOf(slot.Existing),
		noPath:  slot.way.NoPath,
	}
}

// judge gives a Slice its verdict, and the content that follows. from is nil unless its cluster is in the Agreement.
func (p Plan) judge(s *Slice, from *v1alpha1.Contributor) {
	s.Verdict = p.verdict(s, from != nil)
	switch {
	case s.Verdict == withdrawal.Use && s.own != nil:
		s.content = p.Agreement.Local(from, s.own, s.Existing)
	case s.Verdict == withdrawal.Use:
		p.takePart(s, from)
	}
	if s.Verdict == withdrawal.Drop {
		s.content = serviceimport.SliceContent{}
	}
}

// takePart gives a Slice its part of a peer's shard. It is dropped if the shard's other slice has it all.
func (p Plan) takePart(s *Slice, from *v1alpha1.Contributor) {
	remote := serviceimport.Remote{
		From:       from,
		Shard:      s.Shard.Spec.Endpoints,
		Networks:   p.facts.Networks,
		Way:        s.way,
		WasProxied: s.wasProxied(),
		Ports:      s.content.Ports,
	}
	if s.was.Proxied != nil {
		remote.Ports = s.was.Proxied.Ports
	}
	parts := p.Agreement.Split(remote)
	s.meta.Source = withdrawal.SourceVersion(s.Shard)
	if s.proxied {
		s.content, s.meta.Proxied = serviceimport.SliceContent{AddressType: s.family}, parts.Proxied
		s.handsOver = parts.Proxied == nil || s.family == ""
	} else {
		s.content, s.meta.Lacking = parts.Addressed, parts.LeftOut
		s.handsOver = parts.OnlyProxied()
	}
	if s.handsOver {
		s.Verdict = withdrawal.Drop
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
	changed := s.listsProxied() && !equality.Semantic.DeepEqual(s.content, serviceimport.ContentOf(s.Existing))
	return s.Verdict != withdrawal.Retain || changed || !reflect.DeepEqual(s.meta, s.was)
}

func (s *Slice) write() export.Write {
	had := serviceimport.ContentOf(s.Existing)
	newlyYielded := func(port string) bool { return !slices.Contains(s.was.YieldedPorts, port) }
	leavesDNS := s.was.Named && !s.meta.Named
	leavesIP := s.was.Routed && (!s.meta.Routed || slices.ContainsFunc(s.meta.YieldedPorts, newlyYielded))
	leavesIP = leavesIP || s.was.Attached() && !s.meta.Attached()
	stopsServing := s.was.Routed && had.Serves(s.was.Headless) && !s.content.Serves(s.was.Headless)
	w := export.Write{
		Name:        s.Key.Name,
		EndsTraffic: leavesDNS || leavesIP || stopsServing || s.handsOver,
		Yields:      (leavesDNS || leavesIP) && s.Verdict != withdrawal.Drop,
		Refused:     s.Unwritable,
	}
	if !s.proxied { // Many slices list the proxies at once, so those never move from one to another.
		w.Before, w.After = had.Endpoints, s.content.Endpoints
	}
	return w
}

// awaitedWrite returns the write that a retained slice will get once its owner has confirmed the shard, if any.
// It is not made yet, so an endpoint that has moved to this slice stays in the one where it is.
func (s *Slice) awaitedWrite() []export.Write {
	// An older version of the same source holds no later move, and must keep no dead endpoint.
	if s.proxied || !withdrawal.OfAnotherSource(s.Shard, s.was.Source) {
		return nil
	}
	return []export.Write{{
		Name:    s.Key.Name + "/awaited",
		Before:  s.content.Endpoints,
		After:   export.DecodeEndpoints(s.Shard.Spec.Endpoints),
		Refused: true,
	}}
}

// Apply returns current, which may be nil, as one of the Slice's writes leaves it. Nil is no slice.
func (s *Slice) Apply(w export.Write, current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	switch {
	case s.Verdict == withdrawal.Use, s.listsProxied() && current != nil:
		current = cmp.Or(current, &discoveryv1.EndpointSlice{})
		content := s.content
		if !s.proxied {
			content.Endpoints = w.After
		}
		content.Fill(current)
	case current == nil, s.Verdict == withdrawal.Drop && len(w.After) == 0:
		return nil
	case s.Verdict == withdrawal.Drop:
		// It stays for the endpoints that cannot move out yet.
		current.Endpoints = w.After
		return current.DeepCopy()
	}
	s.meta.Put(current)
	return current
}

// Closes reports whether the Slice has no port in use, and is still attached.
func (s *Slice) Closes() bool { return s.meta.Closed && s.meta.AttachedTo != "" }

// WasAttached reports whether kube-proxy sends traffic to the existing slice.
func (s *Slice) WasAttached() bool { return s.was.Attached() }

// Propagates reports whether the Slice brings a new version of a peer's shard to a copy that exists.
func (s *Slice) Propagates() bool { return s.Existing != nil && s.was.Source != s.meta.Source }
