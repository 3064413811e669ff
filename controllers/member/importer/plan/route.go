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
		NameTaken:  f.DerivedNameTaken,
	}
	candidates := make([]routing.Slice, len(all))
	for i, s := range all {
		was := serviceimport.MetaOf(s.Existing)
		candidates[i] = routing.Slice{
			ClusterID:   s.meta.ClusterID,
			AddressType: s.content.AddressType,
			Ports:       s.content.Ports,
			Ready:       !s.Unwritable && s.content.Serves(service.Headless),
			Unconfirmed: f.Unconfirmed.Check(f.Judge, s.Key, s.Shard, was.Source != s.meta.Source),
			NoPath:      f.NoPath[s.meta.ClusterID],
			Was:         was.Access,
		}
	}
	for i, access := range routing.Route(f.Set, service, candidates) {
		all[i].meta.Access = access
		all[i].meta.Headless = service.Headless || !access.Routed
	}
}
