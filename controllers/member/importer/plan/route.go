package plan

import (
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// preferenceOf returns the ServiceImport's own preference, or else the exported one. It tells of any that is mistyped.
func preferenceOf(f *Facts, agreement *serviceimport.Agreement) (routing.Preference, *problem.Problem) {
	override, badOverride := routing.Annotated(f.Import.Annotations, v1alpha1.AnnotationPrefer, f.Set)
	if override != nil || agreement.Service.Prefer == "" {
		return override, badOverride
	}
	const key = v1alpha1.AnnotationExportedPrefer
	exported, badExport := routing.Annotated(map[string]string{key: agreement.Service.Prefer}, key, f.Set)
	return exported, problem.Join(badOverride, badExport)
}

// route asks package routing what traffic each slice gets, and puts that into its meta.
func (p Plan) route(all []*Slice) {
	f := p.facts
	service := routing.Service{
		Preference: p.preference,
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
		all[i].give(access, p.DerivedName, service.Headless)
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

// give puts an Access into the slice's meta. A slice that loses its traffic
// is closed first, and stays attached until proxies have had time to see that.
func (s *Slice) give(access routing.Access, derived string, headless bool) {
	m := &s.meta
	m.Access = access
	m.Closed = !access.Routed && !headless && len(s.content.Ports) > 0
	switch {
	case access.Routed:
		m.AttachedTo = derived
	case m.Closed && (s.was.Routed || s.JustClosed):
		m.AttachedTo = s.was.AttachedTo
	default:
		m.AttachedTo = ""
	}
	m.Headless = headless || m.AttachedTo == ""
}
