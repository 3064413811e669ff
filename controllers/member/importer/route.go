package importer

import (
	"slices"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// route marks each slot with the traffic that it gets.
func (svc *service) route(byName map[string]*slot) {
	slots, candidates, headless := make([]*slot, 0, len(byName)), make([]routing.Slice, 0, len(byName)), svc.agreed.Headless()
	for name, s := range byName {
		slots, candidates = append(slots, s), append(candidates, routing.Slice{
			ClusterID: s.marks.ClusterID, AddressType: s.content.AddressType, Ports: s.content.Ports, Ready: !s.blocked && s.content.Serves(headless),
			Unproven: svc.unproven(name, s),
			Cut:      slices.Contains(svc.cut, s.marks.ClusterID),
			Was:      serviceimport.MetaOf(kube.OrNew(s.standing)).Access,
		})
	}
	taken := svc.derived != nil && svc.ownDerived() == nil
	preference := svc.preference()
	if headless {
		preference = nil // It is about the ClusterSet IP.
	}
	for i, access := range routing.Route(svc.Set, preference, candidates) {
		access.Routed = access.Routed && !taken
		// kube-proxy ignores an update that takes the Service's name away, and would keep the endpoints
		// for good. But it does not watch headless slices, so to it this one is then deleted.
		slots[i].marks.Headless, slots[i].marks.Access = headless || !access.Routed, access
	}
}

// preference returns the ServiceImport's own, or else the exported one, and notes any that is mistyped.
func (svc *service) preference() routing.Preference {
	preference, badOverride := routing.Annotated(kube.OrNew(svc.imported).Annotations, v1alpha1.AnnotationPrefer, svc.Set)
	var badExport *problem.Problem
	if exported := svc.agreed.Service.Prefer; preference == nil && exported != "" {
		preference, badExport = routing.Annotated(map[string]string{v1alpha1.AnnotationExportedPrefer: exported}, v1alpha1.AnnotationExportedPrefer, svc.Set)
	}
	svc.mistyped = problem.Join(badOverride, badExport)
	return preference
}
