package plan

import (
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// route asks package routing what traffic each slice gets, and puts that into its meta.
func (p Plan) route(all []*Slice, split bool) {
	f := p.facts
	service := routing.Service{
		Preference: p.preference,
		Weights:    p.weights,
		Split:      split,
		Headless:   p.Agreement.Headless(),
		NodeLocal:  p.Agreement.Service.NodeLocal(),
		NameTaken:  f.DerivedNameTaken,
	}
	candidates := make([]routing.Slice, len(all))
	for i, s := range all {
		candidates[i] = routing.Slice{
			ClusterID:   s.meta.ClusterID,
			AddressType: s.content.AddressType,
			Ports:       s.content.Ports,
			Ready:       s.canTakeTraffic() && serves(s.meta, s.content, service.Headless),
			Unconfirmed: f.Unconfirmed.Check(f.Judge, s.Key, s.Shard, s.was.Source != s.meta.Source),
			NoPath:      s.noPath,
			Was:         s.was.Access,
		}
	}
	for i, access := range routing.Route(f.Set, service, candidates) {
		weight := 0
		if split {
			weight = p.weightOf(all[i], access)
		}
		all[i].give(access, weight, p.DerivedName, service.Headless)
	}
}

// serves reports whether a slice could take traffic. The proxies can if the peer behind them can.
func serves(meta serviceimport.SliceMeta, content serviceimport.SliceContent, headless bool) bool {
	if meta.Proxied != nil && !headless {
		return len(content.Ports) > 0 && meta.Proxied.Counts().Ready > 0
	}
	return content.Serves(headless)
}

// canTakeTraffic is false for a slice that cannot be written, unless it has its traffic already and is staying.
func (s *Slice) canTakeTraffic() bool {
	return !s.Unwritable || s.was.Routed && s.was.YieldedPorts == nil && s.Existing.DeletionTimestamp == nil
}

// give puts an Access and a weight into the slice's meta. A slice that loses its traffic
// is closed first, and stays attached until proxies have had time to see that.
func (s *Slice) give(access routing.Access, weight int, derived string, headless bool) {
	m := &s.meta
	m.Access, m.Weight = access, weight
	m.Closed = !m.Attached() && !headless && len(s.content.Ports) > 0
	switch {
	case m.Attached():
		m.AttachedTo = derived
	case m.Closed && (s.was.Attached() || s.JustClosed):
		m.AttachedTo = s.was.AttachedTo
	default:
		m.AttachedTo = ""
	}
	m.Headless = headless || m.AttachedTo == ""
}
